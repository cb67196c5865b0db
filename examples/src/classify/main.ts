// Trains a classifier on folders of pictures, reports on its test set, and fine-tunes it on other
// classes. This is what `npm run example:classify` runs.
import { join, resolve } from 'node:path';
import { shellQuote } from '@pkg/shared/text';
import {
  CheckpointHook,
  ClassificationHook,
  CosineLrHook,
  findCheckpoint,
  type ImageBatch,
  imageFolder,
  loadWeights,
  Runner,
  TensorBoardHook,
  TextLoggerHook,
  useBackend,
  withSeed,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { Command } from 'commander';
import { writeDigitFolders } from './pictures.js';

const flags = new Command('npm run example:classify --')
  .description('Trains a classifier on one set of folders, and fine-tunes it on another.')
  .option(
    '--data <dir>',
    'holds first/ and second/, each with train/, val/ and test/ (default: digits)',
  )
  .option('--size <pixels>', 'the side that pictures are resized to', Number, 28)
  .option('--epochs <n>', 'the epochs of each stage', Number, 5)
  .option('--work-dir <dir>', 'the folder for both runs', `runs/classify-${Date.now()}`)
  .parse()
  .opts<{ data?: string; size: number; epochs: number; workDir: string }>();

// npm runs scripts in the root of the checkout, and says where it was called from.
const workDir = resolve(process.env.INIT_CWD ?? '', flags.workDir);
const data = resolve(process.env.INIT_CWD ?? '', flags.data ?? join(workDir, 'digits'));
if (!flags.data) await writeDigitFolders(data, 3000);
await useBackend();

function buildModel(classCount: number): tf.Sequential {
  const conv = { kernelSize: 3, strides: 2, activation: 'relu' } as const;
  return tf.sequential({
    name: 'classifier',
    layers: [
      tf.layers.conv2d({
        name: 'conv1',
        filters: 16,
        inputShape: [flags.size, flags.size, 3],
        ...conv,
      }),
      tf.layers.conv2d({ name: 'conv2', filters: 32, ...conv }),
      tf.layers.flatten(),
      tf.layers.dense({ name: 'head', units: classCount }),
    ],
  });
}

/** Trains on a task's folders, from scratch or from a checkpoint, and gives the best checkpoint. */
async function stage(task: string, from?: string): Promise<string> {
  const options = { size: flags.size, batchSize: 32 };
  const train = await imageFolder(join(data, task, 'train'), {
    ...options,
    shuffle: true,
    randomShift: 1,
  });
  const { classes } = train;
  const val = await imageFolder(join(data, task, 'val'), { ...options, classes });
  const test = await imageFolder(join(data, task, 'test'), { ...options, classes });

  const model = withSeed(1, () => buildModel(classes.length));
  if (from) await loadWeights(model, from, { skip: /^head/ });
  const runner = new Runner({
    model,
    optimizer: tf.train.adam(5e-3),
    // What has been learnt already moves more slowly than the new head.
    parameterGroups: from ? [{ match: /^conv/, learningRate: 1e-3 }] : [],
    loss: ({ x, y }: ImageBatch, { training }) => {
      const logits = model.apply(x, { training }) as tf.Tensor;
      return { loss: tf.losses.softmaxCrossEntropy(tf.oneHot(y, classes.length), logits), logits };
    },
    maxEpochs: flags.epochs,
    workDir: join(workDir, task),
    seed: 1,
    hooks: [
      new CosineLrHook(),
      new ClassificationHook(),
      new CheckpointHook({ monitor: 'top1' }),
      new TextLoggerHook({ interval: 100 }),
      new TensorBoardHook(),
    ],
  });
  const run = await runner.run({ train, val });

  const best = await findCheckpoint(run.workDir, 'best');
  await loadWeights(model, best);
  const { top1 } = await runner.evaluate(test);
  console.log(`\nTest accuracy on ${task}: ${(100 * top1).toFixed(1)}%\n`);
  return best;
}

await stage('second', await stage('first'));
console.log(`tensorboard --logdir ${shellQuote(workDir)}`);
