import type * as tf from '@tensorflow/tfjs';
import type { Operand } from '../hlo/operand.js';
import { toFloat } from './elementwise.js';
import { type Lowerings, withPrecision } from './lowering.js';

/** Sums each channel with its neighbours. */
function sumNeighbours(x: Operand, { depthRadius }: tf.LRNAttrs): Operand {
  const ones = x.shape.map(() => 1);
  return x.reduceWindow('add', {
    sizes: ones.with(-1, 2 * depthRadius + 1),
    strides: ones,
    padding: ones.map((_, axis) => (axis === x.rank - 1 ? [depthRadius, depthRadius] : [0, 0])),
  });
}

function localNorm(x: Operand, attrs: tf.LRNAttrs): Operand {
  return sumNeighbours(x.mul(x), attrs).mul(attrs.alpha).add(attrs.bias);
}

export const NORMALISATIONS: Lowerings = withPrecision('rounded', {
  FusedBatchNorm({ x, mean, variance, scale, offset }, attrs: tf.FusedBatchNormAttrs) {
    const inverseStd = toFloat(variance).add(attrs.varianceEpsilon).unary('rsqrt');
    const scaled = toFloat(x)
      .sub(mean)
      .mul(scale ? inverseStd.mul(scale) : inverseStd);
    return offset ? scaled.add(offset) : scaled;
  },

  LRN: ({ x }, attrs: tf.LRNAttrs) =>
    toFloat(x).mul(localNorm(toFloat(x), attrs).binary('power', -attrs.beta)),
});
