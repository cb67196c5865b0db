import {
  arrayDataset,
  type Hook,
  Runner,
  type RunnerOptions,
  type TensorBatch,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { newWorkDir } from '../work-dir.js';

export const FEATURES = 4;
const SAMPLES = 22;

/** Two dense layers with others between them. It gives one number for each sample. */
export function network(...between: tf.layers.Layer[]): tf.Sequential {
  const first = tf.layers.dense({ inputShape: [FEATURES], units: 6, activation: 'tanh' });
  return tf.sequential({ layers: [first, ...between, tf.layers.dense({ units: 1 })] });
}

export function errorOf(
  model: tf.LayersModel,
  { x, y }: TensorBatch,
  training: boolean,
): tf.Scalar {
  return tf.losses.meanSquaredError(y, model.apply(x, { training }) as tf.Tensor);
}

/** Trains for ten iterations, on batches of four and of two. Gives the losses and then the weights. */
export async function shortRun(
  model: tf.LayersModel,
  options: Partial<RunnerOptions> = {},
): Promise<tf.Tensor[]> {
  const column = (width: number): { data: Float32Array; shape: number[] } => ({
    data: new Float32Array(SAMPLES * width).map((_, index) => Math.sin(index * index + width)),
    shape: [SAMPLES, width],
  });
  const data = arrayDataset({ x: column(FEATURES), y: column(1) }, { batchSize: 4, shuffle: true });
  const losses: tf.Tensor[] = [];
  const keepLoss: Hook = {
    afterTrainIter: ({ outputs }) => void losses.push((outputs.loss as tf.Tensor).clone()),
  };
  await new Runner({
    model,
    optimizer: tf.train.momentum(0.05, 0.9),
    ...(!options.trainStep && {
      loss: (batch, { training }) => ({ loss: errorOf(model, batch, training) }),
    }),
    // The other backends are the reference, so they run every step op by op.
    compile: tf.getBackend() === 'xla',
    maxIters: 10,
    seed: 1,
    workDir: newWorkDir(),
    quiet: true,
    ...options,
    hooks: [...(options.hooks ?? []), keepLoss],
  }).run({ train: data });
  return [...losses, ...model.getWeights()];
}
