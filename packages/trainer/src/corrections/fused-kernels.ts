// Kernels that each do the work of several ops. They replace those ops on backends that have them.
import * as tf from '@tensorflow/tfjs';

export const FusedKernel = {
  /** These two give an activation's gradient from `dy` and the activation's `result`. */
  sigmoidGradient: 'SigmoidGradient',
  tanhGradient: 'TanhGradient',
  /** Gives the ReLU of `x`, up to the attribute `max`. */
  boundedRelu: 'BoundedRelu',
  /** Gives the logarithm of the softmax of `logits`. */
  logSoftmax: 'FusedLogSoftmax',
  /**
   * Normalises `x` over all axes but the last, and applies `scale` and `offset`. Gives that result,
   * the mean and the variance.
   */
  normalizeBatch: 'NormalizeBatch',
  /** Takes the same inputs and `dy`, and gives the gradients of `x`, `scale` and `offset`. */
  normalizeBatchGradient: 'NormalizeBatchGradient',
  /**
   * Gives the next `weight`, `mean` and `meanSquare`, for a `gradient`, `rate`, `beta1`, `beta2`
   * and `epsilon`.
   */
  adamUpdate: 'AdamUpdate',
} as const;

export interface NormalizeAttrs {
  epsilon: number;
}

/**
 * Whether the backend has the kernel, and it can be differentiated as often as the gradients now
 * being taken require.
 *
 * @param derivatives How many times the kernel can be differentiated.
 */
export function canFuse(kernel: string, derivatives = 0): boolean {
  const isDifferentiable = tf.engine().state.gradientDepth <= derivatives;
  return isDifferentiable && tf.getKernel(kernel, tf.getBackend()) !== undefined;
}
