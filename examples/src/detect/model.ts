import * as tf from '@tensorflow/tfjs';
import { CLASSES } from '../mnist/data.js';
import { type Batch, ROIS } from './batches.js';
import { CANVAS } from './canvases.js';

const LOGITS = CLASSES + 1;

/** The losses of a batch, and the raw outputs for the hooks. */
export type Head = Record<
  'loss' | 'class_loss' | 'box_loss' | 'classLogits' | 'boxDeltas',
  tf.Tensor
>;

/** A fully convolutional network that gives each roi its class logits and one box's deltas. */
export function buildDetector(): tf.Sequential {
  const conv = {
    kernelSize: 3,
    padding: 'same',
    activation: 'relu',
    kernelInitializer: 'heNormal',
  } as const;
  return tf.sequential({
    name: 'detector',
    layers: [
      tf.layers.conv2d({ ...conv, filters: 16, strides: 2, inputShape: [CANVAS, CANVAS, 1] }),
      tf.layers.conv2d({ ...conv, filters: 32, strides: 2 }),
      tf.layers.conv2d({ ...conv, filters: 64, strides: 2 }),
      tf.layers.conv2d({ ...conv, filters: 64 }),
      tf.layers.conv2d({ ...conv, filters: 64 }),
      tf.layers.conv2d({ kernelSize: 1, filters: LOGITS + 4 }),
      tf.layers.reshape({ targetShape: [ROIS, LOGITS + 4] }),
    ],
  });
}

export function detectionLoss(
  model: tf.LayersModel,
  { images, classTargets, deltaTargets }: Batch,
): Head {
  const [classLogits, deltas] = tf.split(model.apply(images) as tf.Tensor, [LOGITS, 4], 2);
  const classLoss = tf.losses.softmaxCrossEntropy(tf.oneHot(classTargets, LOGITS), classLogits);
  const isObject = tf.cast(tf.greater(classTargets, 0), 'float32').expandDims(2);
  const boxLoss = tf.mean(tf.mul(tf.abs(tf.sub(deltas, deltaTargets)), isObject));
  return {
    loss: tf.add(classLoss, boxLoss),
    class_loss: classLoss,
    box_loss: boxLoss,
    classLogits,
    // All classes share one box, which goes in the second four of eight.
    boxDeltas: tf.concat([deltas, deltas], 2),
  };
}
