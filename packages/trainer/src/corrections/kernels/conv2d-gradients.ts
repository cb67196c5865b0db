// Computes the gradients of a 2D convolution as forward convolutions, for a backend (WASM) on which
// only those are fast.
import * as tf from '@tensorflow/tfjs';
import { convolutionInfo, geometryOf } from '../geometry.js';
import { unslice } from '../shapes.js';
import { pad } from '../taps.js';
import type { Call } from './kernel.js';

/**
 * The filter's gradient. It convolves the input with `dy`, dilated by the stride, with the batch
 * axis and the channels swapped.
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

/** A larger stride would put too many zeros between the elements of `dy`. */
const MAX_STRIDE = 2;

/**
 * The input's gradient. It puts zeros between the elements of `dy` to undo the stride, and
 * convolves that with the flipped filter.
 */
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
    const flipped = tf.transpose(tf.reverse(filter, [0, 1]), [0, 1, 3, 2]);
    return tf.conv2d(spread as tf.Tensor4D, flipped as tf.Tensor4D, 1, 'valid');
  });
}
