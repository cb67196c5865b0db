import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { EarlyStoppingHook, EmaHook, TensorBoardHook } from '../../dist/index.js';
import {
  interruptAt,
  linear,
  logged,
  read,
  resumable,
  scoring,
  stepsOf,
  stopAt,
} from '../fixtures.ts';

/** One step an epoch takes 0.1 from the weight, and the validation loss is the weight. */
const ones = [{ x: tf.ones([1]) }];

function sweepRun({ stopping = {}, maxEpochs = 9, hooks = () => [] } = {}) {
  const all = () => [
    scoring([1, 5, 3, 2]),
    new EarlyStoppingHook({ monitor: 'accuracy', patience: 2, ...stopping }),
    new TensorBoardHook({ hparams: { depth: 2 } }),
    ...hooks(),
  ];
  return resumable(
    () => linear({ maxEpochs, hooks: all() }),
    () => ({ train: ones, val: ones }),
  );
}

/** Checks the model, the result and the last logged values, which are those that HParams shows. */
async function expectEnd({ weights, valMetrics, workDir }, weight, accuracy) {
  const loss = expect.closeTo(weight, 6);
  expect(read(weights[0].variable)).toEqual(loss);
  expect(valMetrics).toEqual({ loss, mean: 1, accuracy });
  const scalars = await logged(workDir);
  expect(['loss/val', 'accuracy/val'].map((tag) => scalars[tag].at(-1)[1])).toEqual([
    loss,
    accuracy,
  ]);
}

test.each([
  ['it stops early', {}, 0.8, 5],
  ['it reaches maxEpochs', { maxEpochs: 3 }, 0.8, 5],
  ['the hook comes after the loggers', { stopping: { priority: 'LOWEST' } }, 0.8, 5],
  ['they are an average', { hooks: () => [new EmaHook({ decay: 0.5, warmup: false })] }, 0.875, 5],
  ['restoreBest is off', { stopping: { restoreBest: false } }, 0.6, 2],
])('a run reports the metrics of its final weights when %s', async (_, options, weight, score) => {
  await expectEnd(await sweepRun(options)(), weight, score);
});

test('the best metrics come back after a resume, and after one of the finished run', async () => {
  const attempt = sweepRun();
  await expectEnd(await attempt([interruptAt(3, 'betweenIters')]), 0.7, 3);
  await expectEnd(await attempt(), 0.8, 5);
  await expectEnd(await attempt(), 0.8, 5);
});

test('the best metrics are a further point, and only if the last were not the best', async () => {
  const stepsAfter = async (hooks) =>
    stepsOf((await logged((await sweepRun()(hooks)).workDir))['accuracy/val']);
  expect(await stepsAfter([])).toEqual([1, 2, 3, 4, 5]);
  expect(await stepsAfter([stopAt(2)])).toEqual([1, 2]);
});

test('a signal during the last save leaves weights and metrics that belong together', async () => {
  const late = { ...interruptAt(4, 'afterTrain'), priority: 'LOWEST' };
  const { weights, valMetrics } = await sweepRun()([late]);
  expect(valMetrics.loss).toBeCloseTo(read(weights[0].variable), 6);
});
