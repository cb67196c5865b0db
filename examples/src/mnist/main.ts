// Trains a CNN on MNIST. This is what `npm start` runs.
import { resolve } from 'node:path';
import { shellQuote } from '@pkg/shared/text';
import {
  arrayDataset,
  type BackendName,
  CheckpointHook,
  CosineLrHook,
  Runner,
  TensorBoardHook,
  TextLoggerHook,
  useBackend,
  withSeed,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { Command } from 'commander';
import { loadDigits } from './data.js';
import { buildCnn, classify } from './model.js';
import { predictionsHook } from './predictions.js';

const SEED = 1;
const HPARAMS = { batchSize: 64, learningRate: 5e-3 };

interface Flags {
  maxIters: number;
  workDir?: string;
  s3Dir?: string;
  backend?: BackendName;
  resume?: boolean;
}

async function main({ maxIters, workDir, s3Dir, backend, resume }: Flags): Promise<void> {
  await useBackend(backend);
  const model = withSeed(SEED, buildCnn);
  const runner = new Runner({
    model,
    optimizer: tf.train.adam(HPARAMS.learningRate),
    loss: (batch, { training }) => classify(model, batch, training),
    maxIters,
    valEveryIters: 500,
    // npm runs scripts in the root of the checkout, and says where it was called from.
    workDir: workDir && resolve(process.env.INIT_CWD ?? '', workDir),
    s3Dir,
    resume,
    seed: SEED,
    hooks: [
      new CosineLrHook({ warmupIters: 20 }),
      new TextLoggerHook({ interval: 100 }),
      new TensorBoardHook({ interval: 10, weightsInterval: 100, hparams: HPARAMS }),
      new CheckpointHook({ everyIters: 500, monitor: 'accuracy' }),
      predictionsHook(),
    ],
  });
  const run = await runner.run({
    train: arrayDataset(loadDigits('train'), { batchSize: HPARAMS.batchSize, shuffle: true }),
    val: arrayDataset(loadDigits('test'), { batchSize: 500 }),
  });
  if (run.rank > 0) return;
  console.log(`\nValidation accuracy: ${(100 * run.valMetrics.accuracy).toFixed(2)}%`);
  for (const place of s3Dir ? [run.workDir, s3Dir] : [run.workDir]) {
    console.log(`tensorboard --logdir ${shellQuote(place)}`);
  }
}

const command = new Command('npm start --')
  .description('Trains a CNN on the MNIST digits, and logs the run for TensorBoard.')
  .option('--max-iters <n>', 'the number of batches to train on', Number, 2000)
  .option('--work-dir <dir>', 'the folder for logs and checkpoints (default: a new one in runs/)')
  .option('--s3-dir <url>', 'an s3:// prefix that mirrors that folder')
  .option('--backend <name>', 'xla, tensorflow, webgpu, wasm or cpu (default: the best that works)')
  .option('--resume', 'go on from the newest checkpoint in --work-dir or --s3-dir');

await main(command.parse().opts<Flags>()).catch((error) => {
  // The trainer's own errors explain themselves, and need no stack.
  if (error?.name === 'SidelogError') command.error(error.message);
  throw error;
});
