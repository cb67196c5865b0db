import * as tf from '@tensorflow/tfjs';

const ACTIVATIONS: Record<string, (x: tf.Tensor, slope: never) => tf.Tensor> = {
  linear: (x) => x,
  relu: tf.relu,
  relu6: tf.relu6,
  elu: tf.elu,
  sigmoid: tf.sigmoid,
  prelu: tf.prelu,
  leakyrelu: tf.leakyRelu,
};

/**
 * Whether a fused call has no `prelu` slopes, and either no bias or one per channel. WASM misreads
 * slopes, and any other shape of bias.
 */
export function hasAtMostChannelBias(
  { bias, preluActivationWeights }: tf.NamedTensorMap,
  channels: number,
): boolean {
  return !preluActivationWeights && (!bias || tf.util.arraysEqual(bias.shape, [channels]));
}

/** Adds a fused kernel's bias and applies its activation, as separate ops. */
export function finishFused(
  product: tf.Tensor,
  { bias, preluActivationWeights }: tf.NamedTensorMap,
  { activation, leakyreluAlpha, dataFormat }: tf.FusedConv2DAttrs,
): tf.Tensor {
  const alongChannels = (each: tf.Tensor): tf.Tensor =>
    dataFormat === 'NCHW' && each?.rank === 1 ? tf.reshape(each, [-1, 1, 1]) : each;
  const slope = activation === 'prelu' ? alongChannels(preluActivationWeights) : leakyreluAlpha;
  return ACTIVATIONS[activation](
    bias ? tf.add(product, alongChannels(bias)) : product,
    slope as never,
  );
}
