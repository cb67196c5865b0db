import type * as tf from '@tensorflow/tfjs';
import { FusedKernel, type NormalizeAttrs } from '../../../corrections/fused-kernels.js';
import { add, mul, sub } from '../graph/arithmetic.js';
import type { Attrs, Output } from '../graph/builder.js';
import { elementwise, Operand } from '../graph/operand.js';
import { assertSupported, float, type Inputs, type Lowerings } from './lowering.js';

/** Reshapes `x` to rank 4 with channels last, because TensorFlow's batch norm takes images. */
function asImages(x: Operand): Output {
  const channels = x.shape[x.rank - 1];
  if (x.rank === 4) return float(x).output;
  return float(x).reshape([x.shape[0], x.size / x.shape[0] / channels, 1, channels]).output;
}

function attrsOf({ epsilon }: NormalizeAttrs): Attrs {
  return { U: { type: 'float32' }, epsilon: { float: epsilon }, is_training: true };
}

/**
 * Returns the normalised `x`, its mean, its variance with Bessel's correction, and three tensors
 * that the gradient op needs.
 */
function normalizeBatch({ x, scale, offset }: Inputs, attrs: NormalizeAttrs): Output[] {
  assertSupported(x.size > 0);
  const images = asImages(x);
  const none = x.builder.constant([], { shape: [0], dtype: 'float32' });
  const inputs = [images, scale.output, offset.output, none, none];
  const types = [images, ...new Array(5).fill(scale)];
  return x.builder.multiOp('FusedBatchNormV3', inputs, types, attrsOf(attrs));
}

export const NORMALISATIONS: Lowerings = {
  FusedBatchNorm({ x, mean, variance, scale, offset }, attrs: tf.FusedBatchNormAttrs) {
    const statistics = [scale, offset, mean, variance];
    if (
      x.rank === 4 &&
      x.size > 0 &&
      statistics.every((each) => `${each?.shape}` === `${x.shape[3]}`)
    ) {
      const inputs = [x, ...statistics].map((each) => float(each).output);
      const options = { ...attrsOf({ epsilon: attrs.varianceEpsilon }), is_training: false };
      const types = [x, ...new Array(5).fill(mean)];
      return new Operand(
        x.builder,
        x.builder.multiOp('FusedBatchNormV3', inputs, types, options)[0],
      );
    }
    const inverseStd = elementwise('Rsqrt', [add(float(variance), attrs.varianceEpsilon)]);
    const scaled = mul(sub(x, mean), scale ? mul(inverseStd, scale) : inverseStd);
    return offset ? add(scaled, offset) : scaled;
  },

  [FusedKernel.normalizeBatch](inputs, attrs: NormalizeAttrs, builder) {
    const [y, mean, variance] = normalizeBatch(inputs, attrs).map(
      (output) => new Operand(builder, output),
    );
    // Undoes Bessel's correction, since TensorFlow.js keeps the biased variance.
    const count = inputs.x.size / mean.size;
    return [y.reshape(inputs.x.shape), mean, mul(variance, Math.max(count - 1, 1) / count)];
  },

  [FusedKernel.normalizeBatchGradient](inputs, attrs: NormalizeAttrs, builder) {
    const { dy, x, scale } = inputs;
    const saved = normalizeBatch(inputs, attrs).slice(3);
    const given = [asImages(dy), asImages(x), scale.output, ...saved];
    const types = [given[0], ...new Array(4).fill(scale)];
    const [dx, dScale, dOffset] = builder
      .multiOp('FusedBatchNormGradV3', given, types, attrsOf(attrs))
      .map((output) => new Operand(builder, output));
    return [dx.reshape(x.shape), dScale, dOffset];
  },
};
