// Kernels that each do the work of several ops. A backend that has one gets it in their place.
import * as tf from '@tensorflow/tfjs';

export const FusedKernel = {
  /** These two give an activation's gradient from `dy` and the activation's `result`. */
  sigmoidGradient: 'SigmoidGradient',
  tanhGradient: 'TanhGradient',
  /** Gives the ReLU of `x`, up to the attribute `max`. */
  boundedRelu: 'BoundedRelu',
  /** Gives the logarithm of the softmax of `logits`. */
  logSoftmax: 'FusedLogSoftmax',
  /** Gives `x` normalised over all axes but the last, with `scale` and `offset`, and its mean and variance. */
  normalizeBatch: 'NormalizeBatch',
  /** Given `dy` too, gives the gradients of those three inputs. */
  normalizeBatchGradient: 'NormalizeBatchGradient',
  /** Gives the next `weight`, `mean` and `meanSquare`, for a `gradient`, `rate`, `beta1`, `beta2` and `epsilon`. */
  adamUpdate: 'AdamUpdate',
} as const;

export interface NormalizeAttrs {
  epsilon: number;
}

/**
 * Whether the backend has the kernel, and no gradient will be taken that it lacks.
 *
 * @param derivatives How many derivatives it has.
 */
export function canFuse(kernel: string, derivatives = 0): boolean {
  const isDifferentiable = tf.engine().state.gradientDepth <= derivatives;
  return isDifferentiable && tf.getKernel(kernel, tf.getBackend()) !== undefined;
}
