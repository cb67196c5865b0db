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

/** Whether there is at most a bias for each channel. WASM misreads any other, and `prelu`'s slopes. */
export function hasPlainFinish(
  { bias, preluActivationWeights }: tf.NamedTensorMap,
  channels: number,
): boolean {
  return !preluActivationWeights && (!bias || tf.util.arraysEqual(bias.shape, [channels]));
}

/** Does with separate ops what a fused kernel does after its product. */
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
