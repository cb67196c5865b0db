// Trains a small classifier at several learning rates and widths, and prints the winner.
// `node examples/dist/sweep/main.js [dir]`
import { join } from 'node:path';
import { readRuns } from '@pkg/summary-writer';
import { arrayDataset, Runner, TensorBoardHook, useBackend, withSeed } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { CLASSES, loadDigits, SIDE } from '../mnist/data.js';
import { classify } from '../mnist/model.js';

const [root = join('runs', `sweep-${Date.now()}`)] = process.argv.slice(2);
const METRIC = 'accuracy/val';

function buildModel(units: number): tf.Sequential {
  return tf.sequential({
    layers: [
      tf.layers.flatten({ inputShape: [SIDE, SIDE, 1] }),
      tf.layers.dense({ units, activation: 'relu' }),
      tf.layers.dense({ units: CLASSES }),
    ],
  });
}

await useBackend();
const train = arrayDataset(loadDigits('train', 5000), { batchSize: 50, shuffle: true });
const val = arrayDataset(loadDigits('test', 1000), { batchSize: 500 });

for (const learningRate of [1e-4, 1e-2, 1]) {
  for (const units of [8, 64]) {
    const model = withSeed(1, () => buildModel(units));
    const hparams = { optimizer: { name: 'adam', learningRate }, units };
    await new Runner({
      model,
      optimizer: tf.train.adam(learningRate),
      loss: (batch, { training }) => classify(model, batch, training),
      maxEpochs: 2,
      seed: 1,
      quiet: true,
      workDir: join(root, `rate-${learningRate}-units-${units}`),
      hooks: [new TensorBoardHook({ hparams })],
    }).run({ train, val });
    model.dispose();
  }
}

const runs = await readRuns(root);
const [winner] = runs.sort((a, b) => b.metrics[METRIC].max - a.metrics[METRIC].max);
const { max, bestStep } = winner.metrics[METRIC];
console.log(`The winner is ${winner.run}: ${(100 * max).toFixed(1)}% at step ${bestStep}, with`);
console.log(winner.hparams);
