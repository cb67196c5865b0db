import * as tf from '@tensorflow/tfjs';
import { canFuse, FusedKernel, type NormalizeAttrs } from '../fused-kernels.js';
import { padAxis, runKernel, sliceAxis, sumTo } from '../shapes.js';
import { type Gradients, saving } from './gradient.js';

/** Sums each channel with this many neighbours on each side. */
function sumNeighbours(x: tf.Tensor, radius: number): tf.Tensor {
  const axis = x.rank - 1;
  const padded = padAxis(x, axis, radius, radius);
  return tf.addN(
    Array.from({ length: 2 * radius + 1 }, (_, start) =>
      sliceAxis(padded, axis, start, x.shape[axis]),
    ),
  );
}

/** Does the work of `normalizeBatchGradient` with ops that have gradients of their own. */
function normalizeBatchGradients(
  dy: tf.Tensor,
  x: tf.Tensor,
  scale: tf.Tensor,
  { epsilon }: NormalizeAttrs,
): tf.Tensor[] {
  const axes = [...x.shape.keys()].slice(0, -1);
  const centred = tf.sub(x, tf.mean(x, axes));
  const inverseStd = tf.rsqrt(tf.add(tf.mean(tf.square(centred), axes), epsilon));
  const normalised = tf.mul(centred, inverseStd);
  const [dScale, dOffset] = [tf.mul(dy, normalised), dy].map((each) => tf.sum(each, axes));
  const throughStatistics = tf.div(
    tf.add(tf.mul(normalised, dScale), dOffset),
    x.size / scale.size,
  );
  return [tf.mul(tf.sub(dy, throughStatistics), tf.mul(scale, inverseStd)), dScale, dOffset];
}

export const NORMALISATIONS: Gradients = {
  // The stock one fails without a scale, and for statistics along any axis but the last. This one
  // also sums before it multiplies by the per-channel factors, which takes fewer passes over the
  // activations.
  FusedBatchNorm: saving(
    ['x', 'mean', 'variance', 'scale', 'offset'],
    (dy, { x, mean, variance, scale, offset }, { varianceEpsilon }: tf.FusedBatchNormAttrs) => {
      const shape = [variance, scale, offset].reduce(
        (soFar, each) => tf.backend_util.assertAndGetBroadcastShape(soFar, each?.shape ?? []),
        mean.shape,
      );
      const inverseStd = tf.rsqrt(tf.add(variance, varianceEpsilon));
      const gain = scale ? tf.mul(inverseStd, scale) : inverseStd;
      const dOffset = sumTo(dy, shape);
      const dScale = tf.mul(sumTo(tf.mul(dy, tf.sub(x, mean)), shape), inverseStd);
      return {
        x: () => sumTo(tf.mul(dy, gain), x.shape),
        mean: () => sumTo(tf.neg(tf.mul(dOffset, gain)), mean.shape),
        variance: () =>
          sumTo(tf.mul(tf.mul(dScale, gain), tf.mul(inverseStd, -0.5)), variance.shape),
        scale: () => sumTo(dScale, scale.shape),
        offset: () => sumTo(dOffset, offset.shape),
      };
    },
  ),

  [FusedKernel.logSoftmax]: saving(['logits'], (dy, { logits }) => ({
    logits: () => tf.sub(dy, tf.mul(tf.sum(dy, -1, true), tf.softmax(logits))),
  })),

  // The mean and the variance only update the moving averages, so their gradients are ignored.
  [FusedKernel.normalizeBatch]: saving(['x', 'scale', 'offset'], (dys, inputs, attrs) => {
    const [dy] = [dys].flat();
    const gradients = canFuse(FusedKernel.normalizeBatchGradient)
      ? runKernel(FusedKernel.normalizeBatchGradient, { dy, ...inputs }, attrs)
      : normalizeBatchGradients(dy, inputs.x, inputs.scale, attrs as never);
    const [x, scale, offset] = [gradients].flat();
    return { x: () => x, scale: () => scale, offset: () => offset };
  }),

  // The stock one is a kernel that has no gradient itself.
  LRN: saving(
    ['x', 'result'],
    (dy, { x, result }, { depthRadius, bias, alpha, beta }: tf.LRNAttrs) => ({
      x() {
        const norm = tf.add(tf.mul(sumNeighbours(tf.square(x), depthRadius), alpha), bias);
        const throughNorms = tf.mul(
          x,
          sumNeighbours(tf.div(tf.mul(dy, result), norm), depthRadius),
        );
        return tf.sub(tf.mul(dy, tf.pow(norm, -beta)), tf.mul(throughNorms, 2 * alpha * beta));
      },
    }),
  ),
};
