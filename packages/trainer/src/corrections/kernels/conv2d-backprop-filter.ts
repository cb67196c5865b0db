import * as tf from '@tensorflow/tfjs';
import { convolutionInfo, geometryOf } from '../geometry.js';
import { pad } from '../taps.js';
import type { Call } from './kernel.js';

/**
 * The gradient of a plain convolution's filter, as a convolution itself: with the batch as channels,
 * the output's gradient slides over the input, dilated by the stride.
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
