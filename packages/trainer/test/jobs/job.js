// A small training job for tests to start, kill and resume. Its one argument is JSON.
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import {
  arrayDataset,
  CheckpointHook,
  ClassificationHook,
  CosineLrHook,
  EarlyStoppingHook,
  Runner,
  TensorBoardHook,
  useBackend,
  withSeed,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';

const {
  backend = 'cpu',
  batchSize = 4,
  /** Leaves out dropout and batch normalisation, which depend on how a batch is split. */
  isPlain = false,
  /** `{ rank, iter, action }`: what one rank does after an iteration. */
  mishap,
  /** The batches that each rank gets from a generator, instead of its share of the arrays. */
  shards,
  patience,
  /** Gives each batch a weight of its own, and evaluates and predicts after the run. */
  evaluates,
  /** The iterations whose checkpoint is a new best. */
  bestAt = [],
  /** More options for the TensorBoardHook. */
  board,
  checkpoints = { everyIters: 5 },
  workDir,
  /** Where each rank leaves `<rank>.json`. */
  resultDir,
  ...options
} = JSON.parse(process.argv[2]);
const rank = Number(process.env.OMPI_COMM_WORLD_RANK ?? process.env.PMI_RANK ?? 0);

await useBackend(backend, { log() {} });
// The plain backend's advice to install another is only noise here.
tf.backend().firstUse = false;
// Each rank starts from weights of its own, so a run that did not share rank 0's would show.
const model = withSeed(rank, () =>
  tf.sequential({
    layers: [
      tf.layers.dense({ inputShape: [3], units: 8, activation: 'tanh' }),
      ...(isPlain ? [] : [tf.layers.batchNormalization(), tf.layers.dropout({ rate: 0.2 })]),
      tf.layers.dense({ units: 1 }),
    ],
  }),
);

// With 25 samples, the last batch of eight has one, and none for the second of two ranks.
const values = (count, of) => Array.from({ length: count }, (_, index) => of(index));
const columns = {
  x: { data: values(75, (index) => Math.sin(index * index)), shape: [25, 3] },
  y: { data: values(25, Math.cos), shape: [25, 1] },
  id: { data: values(25, (index) => index), shape: [25] },
};
function* shard() {
  for (let index = 0; index < shards[rank]; index++) {
    yield { x: tf.fill([1, 3], index), y: tf.fill([1, 1], rank), id: tf.fill([1], rank) };
  }
}

let poison = 0;
const ACTIONS = {
  SIGKILL: () => process.kill(process.pid, 'SIGKILL'),
  SIGINT: () => signal('SIGINT'),
  SIGTERM: () => signal('SIGTERM'),
  throw: () => Promise.reject(new Error('a hook broke')),
  nan() {
    poison = Number.NaN;
  },
  hang() {
    console.log('hanging');
    return new Promise(() => setInterval(() => {}, 1000));
  },
  /** Goes on at a signal, or once the file `mishap.until` exists. */
  async wait(context) {
    console.log('waiting');
    while (!context.stopReason && !(mishap.until && existsSync(mishap.until))) await setTimeout(10);
  },
  /** Lets a save go on until its draft is on disk, or just past that. */
  async killInSave({ workDir, iter }) {
    const folder = join(workDir, 'checkpoints');
    const isBegun = () =>
      existsSync(folder) && readdirSync(folder).some((name) => name.includes(`0${iter - 1}`));
    while (!isBegun()) await new Promise(setImmediate);
    ACTIONS.SIGKILL();
  },
};

/** Signals this process, and waits until its listeners have heard. */
async function signal(name) {
  const keepAlive = setInterval(() => {}, 1000);
  await new Promise((resolve) => process.once(name, resolve).kill(process.pid, name));
  clearInterval(keepAlive);
}

const validated = [];
const classification = new ClassificationHook({
  select: ({ outputs }) => ({ logits: outputs.guess, labels: outputs.isAbove }),
});
const runner = new Runner({
  model,
  optimizer: tf.train.adam(0.02),
  loss({ x, y, id }, { training }) {
    const guess = model.apply(x, { training });
    if (!evaluates)
      return { loss: tf.losses.meanSquaredError(y, guess).add(poison), id: id.mean() };
    // A sample counts as often as its id says, as a sentence does by its tokens.
    const batchWeight = id.add(1).sum();
    const loss = guess.sub(y).square().flatten().mul(id.add(1)).sum().div(batchWeight);
    return { loss, perplexity: loss.exp(), batchWeight, guess, isAbove: y.greater(0) };
  },
  maxIters: 24,
  seed: 1,
  // Ranks share no disk: each is given a folder of its own.
  workDir: rank === 0 ? workDir : `${workDir}-${rank}`,
  hooks: [
    new CosineLrHook(),
    ...(evaluates ? [classification] : []),
    new TensorBoardHook({ interval: 2, ...board }),
    ...(checkpoints ? [new CheckpointHook(checkpoints)] : []),
    ...(patience ? [new EarlyStoppingHook({ patience, minDelta: 9 })] : []),
    {
      afterTrainIter: (context) =>
        context.iter === mishap?.iter &&
        rank === (mishap.rank ?? 0) &&
        ACTIONS[mishap.action](context),
      betweenIters: (context) =>
        bestAt.includes(context.iter) && context.saveCheckpoint({ isBest: true }),
      beforeValEpoch: () => void validated.splice(0),
      afterValIter: ({ batch }) => void validated.push(...batch.id.dataSync()),
      afterRun({ iter, startIter, stopReason, valMetrics, worldSize, error }) {
        const weights = model.getWeights().flatMap((weight) => [...weight.dataSync()]);
        const result = { iter, startIter, stopReason, valMetrics, worldSize, validated, weights };
        writeFileSync(
          join(resultDir, `${rank}.json`),
          JSON.stringify({ ...result, error: error?.message }),
        );
      },
    },
  ],
  ...options,
});
await runner.run({
  train: shards ? shard : arrayDataset(columns, { batchSize, shuffle: true }),
  val: shards ? shard : arrayDataset(columns, { batchSize }),
});
if (evaluates) {
  const test = arrayDataset(columns, { batchSize });
  const metrics = await runner.evaluate({ test });
  const ids = await (await runner.predict(test, ({ id }) => id)).array();
  const file = join(resultDir, `${rank}.json`);
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), metrics, ids }));
}
console.log('went on after the run');
