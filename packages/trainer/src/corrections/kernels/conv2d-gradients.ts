// The gradients of a plain convolution as convolutions themselves, for a backend that is quick only at those.
import * as tf from '@tensorflow/tfjs';
import { convolutionInfo, geometryOf } from '../geometry.js';
import { unslice } from '../shapes.js';
import { pad } from '../taps.js';
import type { Call } from './kernel.js';

/**
 * With the batch as channels, the output's gradient slides over the input, dilated by the stride.
 */
export function conv2dBackpropFilter({ inputs: { x, dy }, attrs }: Call): tf.Tensor {
  const { filterShape } = attrs as tf.Conv2DBackpropFilterAttrs;
  const geometry = geometryOf(convolutionInfo(x.shape, filterShape, attrs, false));
  const { output, strides, spans } = geometry;
  // A stride can leave some of the input unread.
  const read = output.map((length, axis) => (length - 1) * strides[axis] + spans[axis]);
  return tf.tidy(() => {
    const gradient = tf.conv2d(
      tf.transpose(tf.slice(pad(x, geometry), 0, [-1, ...read, -1]), [3, 1, 2, 0]) as tf.Tensor4D,
      tf.transpose(dy, [1, 2, 0, 3]) as tf.Tensor4D,
      1,
      'valid',
      'NHWC',
      strides as [number, number],
    );
    return tf.transpose(gradient, [1, 2, 0, 3]);
  });
}

/** A longer stride would leave too many zeros in the spread gradient. */
const MAX_STRIDE = 2;

/** The filter, turned round, slides over the output's gradient, spread out by the stride. */
export function conv2dBackpropInput({
  inputs: { dy, filter },
  attrs,
}: Call): tf.Tensor | undefined {
  const { inputShape } = attrs as tf.Conv2DBackpropInputAttrs;
  const info = convolutionInfo(inputShape, filter.shape, attrs, false);
  const { input, strides, spans, padding } = geometryOf(info);
  if (strides.some((stride) => stride > MAX_STRIDE) || `${info.outShape}` !== `${dy.shape}`)
    return undefined;
  const lengths = input.map((length, axis) => length + spans[axis] - 1);
  const starts = spans.map((span, axis) => span - 1 - padding[axis][0]);
  return tf.tidy(() => {
    const shape = dy.shape.toSpliced(1, 2, ...lengths);
    const spread = unslice(dy, shape, [0, ...starts, 0], [1, ...strides, 1]);
    const turned = tf.transpose(tf.reverse(filter, [0, 1]), [0, 1, 3, 2]);
    return tf.conv2d(spread as tf.Tensor4D, turned as tf.Tensor4D, 1, 'valid');
  });
}
