import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import { readEvents } from '@pkg/summary-writer';
import * as tf from '@tensorflow/tfjs';
import { onTestFinished, vi } from 'vitest';
import { arrayDataset, Runner, useBackend, withSeed } from '../dist/index.js';

await useBackend('cpu', { log() {} });
// The plain backend's advice to install another is only noise here.
tf.backend().firstUse = false;

export const range = (count, from = 0) => Array.from({ length: count }, (_, index) => from + index);

/** Batches of the numbers from 0. */
export function counting(count, options) {
  return arrayDataset({ x: { data: range(count), shape: [count] } }, options);
}

export function run(options, data) {
  return new Runner({ workDir: scratchDir(), quiet: true, ...options }).run(data);
}

/** A problem whose loss is the batch's mean times `w`, so that its gradient is that mean. */
export function linear(options = {}) {
  const w = tf.variable(tf.scalar(1));
  const loss = ({ x }) => ({ loss: x.mean().mul(w), mean: x.mean() });
  return { variables: { w }, optimizer: tf.train.sgd(0.1), loss, ...options };
}

export const read = (tensor) => tensor.dataSync()[0];

/** A model with dropout and batch normalisation, under generated layer names. */
export function noisyModel(units = 6) {
  return withSeed(1, () =>
    tf.sequential({
      layers: [
        tf.layers.dense({ inputShape: [3], units, activation: 'relu' }),
        tf.layers.batchNormalization(),
        tf.layers.dropout({ rate: 0.3 }),
        tf.layers.dense({ units: 1 }),
      ],
    }),
  );
}

export function regression(options = {}, model = noisyModel()) {
  const loss = ({ x, y }, { training }) => ({
    loss: tf.losses.meanSquaredError(y, model.apply(x, { training })),
  });
  return { model, optimizer: tf.train.adam(0.02), loss, seed: 7, ...options };
}

/** 22 samples, which make five batches of four and one of two. */
export function regressionData() {
  const columns = {
    x: { data: range(66).map((index) => Math.sin(index * index)), shape: [22, 3] },
    y: { data: range(22).map(Math.cos), shape: [22, 1] },
  };
  return {
    train: arrayDataset(columns, { batchSize: 4, shuffle: true }),
    val: arrayDataset(columns, { batchSize: 8 }),
  };
}

export const weightsOf = (model) => model.getWeights().map((weight) => [...weight.dataSync()]);

export const stopAt = (iter) => ({
  afterTrainIter(context) {
    if (context.iter === iter) context.stop();
  },
});

/** Sends a SIGINT after an iteration. The test listens for it too, so the process does not exit. */
export function interruptAt(iter, stage = 'afterTrainIter') {
  const listener = () => {};
  process.on('SIGINT', listener);
  onTestFinished(() => void process.off('SIGINT', listener));
  return { [stage]: (context) => void (context.iter === iter && process.emit('SIGINT', 'SIGINT')) };
}

/** Gives each epoch's validation the next of these scores, as `accuracy`. */
export const scoring = (scores) => ({
  priority: 'HIGHEST',
  afterValEpoch({ valMetrics, epoch }) {
    valMetrics.accuracy = scores[epoch];
  },
});

/** Gives a function that starts or resumes a run in one work directory, with new options each time. */
export function resumable(makeOptions, makeData = regressionData) {
  const workDir = scratchDir();
  const attempt = (hooks = [], data = makeData()) => {
    const options = makeOptions();
    const allHooks = [...(options.hooks ?? []), ...hooks];
    return run({ ...options, workDir, resume: true, hooks: allHooks }, data);
  };
  return Object.assign(attempt, { workDir });
}

/** The iterations that have a checkpoint. */
export const savedIters = (workDir) =>
  readdirSync(join(workDir, 'checkpoints'))
    .sort()
    .map((name) => Number(name.split('-')[1]));

/** Collects the warnings that runs print until the test ends. */
export function collectWarnings() {
  const lines = [];
  const warn = vi.spyOn(console, 'warn').mockImplementation((line) => void lines.push(line));
  onTestFinished(() => warn.mockRestore());
  return lines;
}

/** A directory's events as `[step, value]`, by tag. Those of speed and memory differ between runs. */
export async function logged(directory, kind = 'scalar', { withPerformance = false } = {}) {
  const series = {};
  for await (const event of readEvents(directory, { purged: true })) {
    if (event.kind !== kind || (!withPerformance && event.tag.startsWith('perf/'))) continue;
    const tag = event.run === '.' ? event.tag : `${event.run}:${event.tag}`;
    series[tag] ??= [];
    series[tag].push([event.step, event.value]);
  }
  return series;
}

export const stepsOf = (points) => points.map(([step]) => step);

export const OPTIMIZERS = {
  sgd: (rate) => tf.train.sgd(rate),
  momentum: (rate) => tf.train.momentum(rate, 0.9, true),
  rmsprop: (rate) => tf.train.rmsprop(rate, 0.9, 0.5),
  adagrad: (rate) => tf.train.adagrad(rate),
  adadelta: (rate) => tf.train.adadelta(rate),
  adam: (rate) => tf.train.adam(rate),
  adamax: (rate) => tf.train.adamax(rate, 0.9, 0.999, undefined, 0.1),
};
