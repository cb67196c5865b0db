import { readdirSync } from 'node:fs';
import { scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { CheckpointHook, EarlyStoppingHook, EmaHook } from '../../dist/index.js';
import {
  counting,
  interruptAt,
  linear,
  read,
  regression,
  regressionData,
  resumable,
  run,
  savedIters,
  scoring,
  weightsOf,
} from '../fixtures.ts';

const fail = () => {
  throw new Error('broken');
};

function* failsAfterOneBatch() {
  yield { x: tf.ones([2, 3]), y: tf.ones([2, 1]) };
  fail();
}

test.each([
  ['the loader at its start', [], fail],
  ['the loader after a batch', [], failsAfterOneBatch],
  ['the step', [], [{}]],
  ['a hook before it', [{ beforeValEpoch: fail }], undefined],
  ['a hook after it', [{ priority: 'LOWEST', afterValEpoch: fail }], undefined],
])(
  'if %s fails a validation, the epoch is saved and validated on resume',
  async (_, hooks, val) => {
    const options = () =>
      regression({ maxEpochs: 2, hooks: [new EmaHook(), new CheckpointHook({ monitor: 'loss' })] });
    const noting = (list) => ({
      afterValEpoch: ({ iter, valMetrics }) => void list.push([iter, valMetrics.loss]),
    });
    const [expected, validated] = [[], []];
    const straight = await resumable(options)([noting(expected)]);

    const attempt = resumable(options);
    await expect(attempt(hooks, { ...regressionData(), ...(val && { val }) })).rejects.toThrow();
    expect(savedIters(attempt.workDir)).toEqual([6]);
    const { model, startIter } = await attempt([noting(validated)]);
    expect([startIter, validated]).toEqual([6, expected]);
    expect(weightsOf(model)).toEqual(weightsOf(straight.model));
  },
);

test('a validation that is repeated counts once towards patience', async () => {
  const options = () =>
    regression({
      maxEpochs: 9,
      hooks: [scoring([2, 1, 1, 1]), new EarlyStoppingHook({ monitor: 'accuracy', patience: 2 })],
    });
  const attempt = resumable(options);
  const late = { priority: 'LOWEST', afterValEpoch: ({ epoch }) => epoch === 1 && fail() };
  await expect(attempt([late])).rejects.toThrow('broken');
  expect(await attempt()).toMatchObject({ startIter: 12, epoch: 3 });
});

test.each([
  ['an error', () => ({ afterValIter: fail })],
  ['a signal', () => interruptAt(2, 'afterValIter')],
])('weights that a hook swaps in for a validation are not saved after %s', async (_, cutShort) => {
  const options = () => {
    const options = linear({ maxEpochs: 2 });
    const { w } = options.variables;
    const negate = () => tf.tidy(() => w.assign(w.neg()));
    return { ...options, hooks: [{ beforeValEpoch: negate, afterValEpoch: negate }] };
  };
  const data = counting(2, { batchSize: 1 });
  const attempt = resumable(options, () => ({ train: data, val: data }));
  await attempt([cutShort()]).catch((error) => expect(error.message).toBe('broken'));
  const { startIter, weights } = await attempt();
  expect([startIter, read(weights[0].variable)]).toEqual([2, expect.closeTo(0.8)]);
});

test('a training loader that fails loses no finished iteration', async () => {
  const batches = (count) =>
    function* () {
      for (const value of [1, 2, 3, 4].slice(0, count)) yield { x: tf.tensor1d([value]) };
      if (count < 4) fail();
    };
  const attempt = resumable(() => linear({ maxEpochs: 1 }));
  await expect(attempt([], { train: batches(3) })).rejects.toThrow('broken');
  const { startIter, weights } = await attempt([], { train: batches(4) });
  expect([startIter, read(weights[0].variable)]).toEqual([3, expect.closeTo(0)]);
});

test('a run that keeps no checkpoints leaves none behind when its validation fails', async () => {
  const workDir = scratchDir();
  const data = { ...regressionData(), val: fail };
  await expect(run(regression({ maxEpochs: 2, workDir }), data)).rejects.toThrow('broken');
  expect(readdirSync(workDir)).not.toContain('checkpoints');
});
