import * as tf from '@tensorflow/tfjs';
import { resizeBackprop } from '../resize-backprop.js';
import { runKernel } from '../shapes.js';
import { type Gradients, saving } from './gradient.js';

/**
 * The gradient of a resize's gradient kernel. TensorFlow.js lacks it, so second derivatives fail.
 */
function ofGradient(kernel: string): Gradients {
  return {
    [`${kernel}Grad`]: saving([], (ddx, _, attrs: tf.ResizeBilinearAttrs) => ({
      dy: () => runKernel(kernel, { images: ddx }, attrs),
      images: () => tf.zerosLike(ddx),
    })),
  };
}

export const RESIZING: Gradients = {
  ...ofGradient('ResizeBilinear'),
  ...ofGradient('ResizeNearestNeighbor'),

  // TensorFlow.js has no gradient for this.
  CropAndResize: saving(
    ['image', 'boxes', 'boxInd'],
    (dy, { image, boxes, boxInd }, { method }: tf.CropAndResizeAttrs) => ({
      image() {
        const samples = boxInd as tf.Tensor1D;
        const byBox = resizeBackprop(dy, image.shape, (line, axis, size) => {
          const alongAxis = tf.mul<tf.Tensor2D>(boxes, axis === 1 ? [1, 0, 1, 0] : [0, 1, 0, 1]);
          return tf.image.cropAndResize(line, alongAxis, tf.zerosLike(samples), size, method);
        });
        return tf.unsortedSegmentSum(byBox, samples, image.shape[0]);
      },
    }),
  ),
};
