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

/** Does with separate ops what a fused kernel does after its product. */
export function finishFused(
  product: tf.Tensor,
  { bias, preluActivationWeights }: tf.NamedTensorMap,
  { activation, leakyreluAlpha, dataFormat }: tf.FusedConv2DAttrs,
): tf.Tensor {
  const alongChannels = (each: tf.Tensor): tf.Tensor =>
    dataFormat === 'NCHW' && each?.rank === 1 ? tf.reshape(each, [-1, 1, 1]) : each;
  const slope = alongChannels(preluActivationWeights) ?? leakyreluAlpha;
  return ACTIVATIONS[activation](
    bias ? tf.add(product, alongChannels(bias)) : product,
    slope as never,
  );
}
