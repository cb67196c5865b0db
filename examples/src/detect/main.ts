// Trains a detector to find MNIST digits on canvases. This is what `npm run example:detect` runs.
import { shellQuote } from '@pkg/shared/text';
import {
  type BackendName,
  CocoHook,
  CosineLrHook,
  ImageVisualizerHook,
  Runner,
  TensorBoardHook,
  TextLoggerHook,
  useBackend,
  withSeed,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { Command } from 'commander';
import { loadDigits } from '../mnist/data.js';
import { type Batch, batches } from './batches.js';
import { evaluationHook, SURE } from './evaluation.js';
import { buildDetector, detectionLoss, type Head } from './model.js';

const { maxIters, workDir, backend } = new Command('npm run example:detect --')
  .description('Trains a small detector on MNIST digits, and draws what it finds into TensorBoard.')
  .option('--max-iters <n>', 'the number of batches to train on', Number, 2000)
  .option('--work-dir <dir>', 'the folder for logs (default: a new one in runs/)')
  .option('--backend <name>', 'xla, tensorflow, webgpu or wasm (default: the best that works)')
  .parse()
  .opts<{ maxIters: number; workDir?: string; backend?: BackendName }>();

await useBackend(backend);
const model = withSeed(1, buildDetector);
const runner = new Runner<Batch, Head>({
  model,
  optimizer: tf.train.adam(3e-3),
  loss: (batch) => detectionLoss(model, batch),
  maxIters,
  valEveryIters: 500,
  workDir,
  seed: 1,
  hooks: [
    new CosineLrHook({ warmupIters: 50 }),
    new TextLoggerHook({ interval: 100 }),
    new TensorBoardHook(),
    new ImageVisualizerHook({
      interval: 100,
      maxImages: 4,
      scoreThreshold: SURE,
      classNames: ['background', ...'0123456789'],
      mean: 0,
      std: 1,
    }),
    new CocoHook(),
    evaluationHook(),
  ],
});

// The held-out canvases are made of the test digits, which training never sees.
const [trainDigits, testDigits] = [loadDigits('train'), loadDigits('test')];
const run = await runner.run({
  train: () => batches(trainDigits, 'train', 32, maxIters),
  val: () => batches(testDigits, 'held out', 100, 10),
});

const { mAP, mAP50, precision, recall } = run.valMetrics;
console.log(`\nmAP ${mAP.toFixed(3)}, mAP50 ${mAP50.toFixed(3)}`);
console.log(`At IoU 0.5: precision ${precision.toFixed(3)}, recall ${recall.toFixed(3)}`);
console.log(`tensorboard --logdir ${shellQuote(run.workDir)}`);
