import * as tf from '@tensorflow/tfjs';
import { parseEquation } from '../einsum-equation.js';
import { broadcast, sizeOf, sumTo } from '../shapes.js';
import { type Gradient, type Gradients, saving } from './gradient.js';

/** The stock gradient fails when a batch of matrices is multiplied by a single matrix. */
const matMul: Gradient['pullBack'] = (dy, { a, b, bias }, attrs: tf.BatchMatMulAttrs) => {
  const { transposeA, transposeB } = attrs;
  return {
    a() {
      const da = transposeA
        ? tf.matMul(b, dy, transposeB, true)
        : tf.matMul(dy, b, false, !transposeB);
      return sumTo(da, a.shape);
    },
    b() {
      // For one weight matrix, a single product does the sum over the batch too.
      const asRows = (x: tf.Tensor): tf.Tensor =>
        b.rank === 2 && !transposeA
          ? tf.reshape(x, [sizeOf(x.shape.slice(0, -1)), x.shape[x.rank - 1]])
          : x;
      const [x, g] = [asRows(a), asRows(dy)];
      const db = transposeB
        ? tf.matMul(g, x, true, transposeA)
        : tf.matMul(x, g, !transposeA, false);
      return sumTo(db, b.shape);
    },
    bias: () => sumTo(dy, bias.shape),
  };
};

export const PRODUCTS: Gradients = {
  BatchMatMul: saving(['a', 'b'], matMul),
  // While a gradient is being taken, TensorFlow.js fuses only the bias, never the activation.
  _FusedMatMul: saving(['a', 'b', 'bias'], matMul),

  // TensorFlow.js has no gradient for this. An input's gradient is the same einsum with that input
  // and the output swapped.
  Einsum: saving('all', (dy, saved, { equation }: tf.EinsumAttrs) => {
    const tensors = Object.values(saved);
    const { inputs, output } = parseEquation(
      equation,
      tensors.map(({ rank }) => rank),
    );
    const byInput = tensors.map(({ shape }, index) => (): tf.Tensor => {
      const terms = inputs.with(index, output);
      const labels = inputs[index];
      // An axis that no other term has was summed over, so its gradient is a broadcast.
      const shared = labels.filter((label) => terms.some((term) => term.includes(label)));
      const text = `${terms.map((term) => term.join('')).join()}->${shared.join('')}`;
      const dx = tf.einsum(text, ...tensors.with(index, dy));
      const sizes = labels.map((label) => dx.shape[shared.indexOf(label)] ?? 1);
      const summed = sumTo(
        tf.reshape(dx, sizes),
        sizes.map((size, axis) => (shape[axis] === 1 ? 1 : size)),
      );
      return broadcast(summed, shape);
    });
    return Object.fromEntries(byInput.entries());
  }),
};
