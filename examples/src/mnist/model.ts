import * as tf from '@tensorflow/tfjs';
import { CLASSES, SIDE } from './data.js';

/** A small CNN that gives the logits of the ten digits. */
export function buildCnn(): tf.Sequential {
  const conv = { kernelSize: 3, activation: 'relu' } as const;
  return tf.sequential({
    name: 'cnn',
    layers: [
      tf.layers.conv2d({ name: 'conv1', filters: 16, inputShape: [SIDE, SIDE, 1], ...conv }),
      tf.layers.maxPooling2d({ name: 'pool1', poolSize: 2 }),
      tf.layers.conv2d({ name: 'conv2', filters: 32, ...conv }),
      tf.layers.maxPooling2d({ name: 'pool2', poolSize: 2 }),
      tf.layers.flatten({ name: 'flatten' }),
      tf.layers.dense({ name: 'logits', units: CLASSES }),
    ],
  });
}

/** The loss and accuracy of a batch, and the logits for hooks that want them. */
export function classify(
  model: tf.LayersModel,
  { x, y }: Record<string, tf.Tensor>,
  training: boolean,
): Record<'loss' | 'accuracy' | 'logits', tf.Tensor> {
  const logits = model.apply(x, { training }) as tf.Tensor;
  const accuracy = tf.mean(tf.cast(tf.equal(tf.argMax(logits, 1), tf.argMax(y, 1)), 'float32'));
  return { loss: tf.losses.softmaxCrossEntropy(y, logits), accuracy, logits };
}
