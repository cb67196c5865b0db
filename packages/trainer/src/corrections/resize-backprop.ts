// Resizing is linear: it multiplies by one fixed matrix along the rows, and by another along the
// columns. Resizing an identity matrix reveals each of them, and the gradient multiplies by its
// transpose.
import * as tf from '@tensorflow/tfjs';
import { reshapeAroundAxis } from './shapes.js';

/**
 * Resizes an image that extends along `axis` and is one pixel thick, to `size`. The result is one
 * image, or one for each sample if the samples are resized differently.
 */
type Resize = (image: tf.Tensor4D, axis: number, size: [number, number]) => tf.Tensor;

/** The gradient of a resize with respect to its input, which has this shape. */
export function resizeBackprop(dy: tf.Tensor, shape: number[], resize: Resize): tf.Tensor {
  return [1, 2].reduce((dx, axis) => {
    const [original, resized] = [shape[axis], dy.shape[axis]];
    const identity = tf.cast(
      tf.oneHot(tf.range(0, original, 1, 'int32'), Math.max(original, 2)),
      'float32',
    );
    const image = tf.expandDims<tf.Tensor4D>(tf.expandDims(identity, 0), 3 - axis);
    const all = resize(image, axis, axis === 1 ? [resized, 1] : [1, resized]);
    const weights = tf.slice(tf.reshape(all, [all.shape[0], resized, -1]), 0, [-1, -1, original]);

    const lines = tf.transpose(reshapeAroundAxis(dx, axis), [0, 2, 1]);
    const mixed = tf.matMul(tf.reshape(lines, [all.shape[0], -1, resized]), weights);
    const back = tf.transpose(tf.reshape(mixed, lines.shape.with(2, original)), [0, 2, 1]);
    return tf.reshape(back, dx.shape.with(axis, original));
  }, dy);
}
