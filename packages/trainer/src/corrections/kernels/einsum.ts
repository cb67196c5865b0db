import * as tf from '@tensorflow/tfjs';
import { type Contraction, contractAll, type Term } from '../einsum-plan.js';
import { sizeOf } from '../shapes.js';
import type { Kernel } from './kernel.js';

export const einsum: Kernel = ({ inputs, attrs }) =>
  tf.tidy(() => {
    const { equation } = attrs as tf.EinsumAttrs;
    return tf.clone(arrange(...contractAll(equation, Object.values(inputs), multiply)));
  });

/** Transposes the axes into this order, and sums over those that it leaves out. */
function arrange({ x, labels }: Term<tf.Tensor>, order: string[]): tf.Tensor {
  const dropped = [...labels.keys()].filter((axis) => !order.includes(labels[axis]));
  const left = labels.filter((label) => order.includes(label));
  return tf.transpose(
    dropped.length > 0 ? tf.sum(x, dropped) : x,
    order.map((label) => left.indexOf(label)),
  );
}

function multiply(a: Term<tf.Tensor>, b: Term<tf.Tensor>, contraction: Contraction): tf.Tensor {
  const { batch, summed, rows, columns, sizesOf } = contraction;
  const shape = sizesOf([...batch, ...rows, ...columns]);
  // `tf.broadcastTo` cannot turn a length of 1 into 0.
  if (a.x.size * b.x.size === 0) return tf.zeros(shape, tf.upcastType(a.x.dtype, b.x.dtype));
  const asMatrices = (term: Term<tf.Tensor>, groups: string[][]): tf.Tensor =>
    tf.reshape(
      tf.broadcastTo(arrange(term, groups.flat()), sizesOf(groups.flat())),
      groups.map((group) => sizeOf(sizesOf(group))),
    );
  const x = tf.matMul(
    asMatrices(a, [batch, rows, summed]),
    asMatrices(b, [batch, summed, columns]),
  );
  return tf.reshape(x, shape);
}
