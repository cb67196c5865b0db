import * as tf from '@tensorflow/tfjs';
import { parseEquation } from '../einsum-equation.js';
import { sizeOf } from '../shapes.js';
import type { Kernel } from './kernel.js';

/** A tensor, with a label for each axis. */
interface Term {
  x: tf.Tensor;
  labels: string[];
}

/**
 * Computes an einsum from left to right, with one matrix product for each input after the first.
 */
export const einsum: Kernel = ({ inputs, attrs }) => {
  const tensors = Object.values(inputs);
  const equation = parseEquation(
    (attrs as tf.EinsumAttrs).equation,
    tensors.map(({ rank }) => rank),
  );
  return tf.tidy(() => {
    const terms = tensors.map((x, index) => ({ x, labels: equation.inputs[index] }));
    const product = terms.reduce((soFar, term, index) =>
      contract(soFar, term, [...equation.output, ...equation.inputs.slice(index + 1).flat()]),
    );
    return tf.clone(arrange(product, equation.output));
  });
};

/** Transposes the axes into this order, and sums over those that it leaves out. */
function arrange({ x, labels }: Term, order: string[]): tf.Tensor {
  const dropped = [...labels.keys()].filter((axis) => !order.includes(labels[axis]));
  const left = labels.filter((label) => order.includes(label));
  return tf.transpose(
    dropped.length > 0 ? tf.sum(x, dropped) : x,
    order.map((label) => left.indexOf(label)),
  );
}

/** Multiplies two terms, and adds up the axes that are not needed later. */
function contract(a: Term, b: Term, needed: string[]): Term {
  const isIn =
    (term: Term) =>
    (label: string): boolean =>
      term.labels.includes(label);
  const ownOf = (term: Term, other: Term): string[] =>
    term.labels.filter((label) => !isIn(other)(label) && needed.includes(label));
  const shared = a.labels.filter(isIn(b));
  const batch = shared.filter((label) => needed.includes(label));
  const summed = shared.filter((label) => !needed.includes(label));
  const [rows, columns] = [ownOf(a, b), ownOf(b, a)];

  const sizesOf = (labels: string[]): number[] =>
    labels.map((label) =>
      Math.max(...[a, b].map(({ x, labels }) => x.shape[labels.indexOf(label)] ?? 0)),
    );
  const asMatrices = (term: Term, groups: string[][]): tf.Tensor =>
    tf.reshape(
      tf.broadcastTo(arrange(term, groups.flat()), sizesOf(groups.flat())),
      groups.map((group) => sizeOf(sizesOf(group))),
    );
  const x = tf.matMul(
    asMatrices(a, [batch, rows, summed]),
    asMatrices(b, [batch, summed, columns]),
  );
  const labels = [...batch, ...rows, ...columns];
  return { x: tf.reshape(x, sizesOf(labels)), labels };
}
