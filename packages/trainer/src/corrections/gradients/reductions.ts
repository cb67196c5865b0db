import * as tf from '@tensorflow/tfjs';
import { broadcast, sizeOf } from '../shapes.js';
import { type Gradient, type Gradients, saving } from './gradient.js';

type Axis = number | number[];

/** A reduction's result, or its gradient, with an axis of length 1 for each that was reduced. */
function keepingDims(reduced: tf.Tensor, x: tf.Tensor, axis: Axis): tf.Tensor {
  const axes = tf.util.parseAxisParam(axis, x.shape);
  return tf.reshape(
    reduced,
    x.shape.map((size, index) => (axes.includes(index) ? 1 : size)),
  );
}

/** The gradient of `max` and `min`. Tied elements share it; the stock ones give each all of it. */
const extreme: Gradient = saving(
  ['x', 'result'],
  (dy, { x, result }, attrs: { axis?: Axis; reductionIndices?: Axis }) => ({
    x() {
      const axis = (attrs.axis ?? attrs.reductionIndices) as Axis;
      const isExtreme = tf.cast(tf.equal(x, keepingDims(result, x, axis)), 'float32');
      return tf.mul(isExtreme, tf.div(keepingDims(dy, x, axis), tf.sum(isExtreme, axis, true)));
    },
  }),
);

export const REDUCTIONS: Gradients = {
  Max: extreme,
  Min: extreme,

  // For speed. The stock ones multiply by an array of ones the size of `x`, filled in JavaScript.
  Sum: saving(['x'], (dy, { x }, { axis }: tf.SumAttrs) => ({
    x: () => broadcast(keepingDims(dy, x, axis), x.shape),
  })),
  Mean: saving(['x'], (dy, { x }, { axis }: tf.MeanAttrs) => ({
    x: () => broadcast(keepingDims(tf.div(dy, x.size / dy.size), x, axis), x.shape),
  })),

  // The stock one is wrong for negative axes. Each element's slope is the product of the others.
  Prod: saving(['x'], (dy, { x }, { axis }: tf.ProdAttrs) => ({
    x() {
      const axes = tf.util.parseAxisParam(axis, x.shape);
      const order = [...[...x.shape.keys()].filter((each) => !axes.includes(each)), ...axes];
      const moved = tf.transpose(x, order);
      const rows = tf.reshape(moved, [dy.size, sizeOf(axes.map((each) => x.shape[each]))]);
      const others = tf.mul(tf.cumprod(rows, 1, true), tf.cumprod(rows, 1, true, true));
      const dx = tf.reshape(tf.mul(others, tf.reshape(dy, [dy.size, 1])), moved.shape);
      return tf.transpose(dx, tf.backend_util.getUndoAxesPermutation(order));
    },
  })),

  // The stock one comes out transposed unless the axis is the last.
  Cumsum: saving([], (dy, _, { axis, exclusive, reverse }: tf.CumsumAttrs) => ({
    x: () => tf.cumsum(dy, axis, exclusive, !reverse),
  })),

  // TensorFlow.js has no gradient for this. Dividing each product by `x` fails at a zero, so the
  // first zero along the axis is handled separately.
  Cumprod: saving(['x', 'result'], (dy, { x, result }, attrs: tf.CumprodAttrs) => ({
    x() {
      const { axis, exclusive, reverse } = attrs;
      const sumLater = (products: tf.Tensor): tf.Tensor =>
        tf.cumsum(tf.mul(dy, products), axis, exclusive, !reverse);
      const isZero = tf.cast(tf.equal(x, 0), 'float32');
      const zerosSoFar = tf.cumsum(isZero, axis, false, reverse);
      const isFirstZero = tf.mul(isZero, tf.cast(tf.equal(zerosSoFar, 1), 'float32'));
      const withoutIt = tf.cumprod(tf.add(x, isFirstZero), axis, exclusive, reverse);
      return tf.add(
        tf.div(sumLater(result), tf.add(x, isZero)),
        tf.mul(isFirstZero, sumLater(withoutIt)),
      );
    },
  })),
};
