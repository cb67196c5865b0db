import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { CheckpointHook, EmaHook, findCheckpoint, loadCheckpointModel } from '../../dist/index.js';
import {
  interruptAt,
  linear,
  read,
  regression,
  resumable,
  run,
  stopAt,
  weightsOf,
} from '../fixtures.ts';

const one = { x: tf.ones([1]) };
const saveEarly = { priority: 0, afterValEpoch: ({ saveCheckpoint }) => saveCheckpoint() };

test.each([
  ['a CheckpointHook that comes first', () => new CheckpointHook({ priority: 'HIGH' })],
  ['a monitor that comes first', () => new CheckpointHook({ priority: 0, monitor: 'loss' })],
  ['a hook that asks in mid-validation', () => saveEarly],
])('%s saves the average as the model, and resumes the training weights', async (_, saver) => {
  const options = () => regression({ maxEpochs: 3, hooks: [new EmaHook(), saver()] });
  const straight = await resumable(options)();
  const attempt = resumable(options);
  const stopped = await attempt([stopAt(6)]);
  const saved = await loadCheckpointModel(await findCheckpoint(attempt.workDir));
  expect(weightsOf(saved)).toEqual(weightsOf(stopped.model));
  await attempt([interruptAt(12, 'afterValIter')]);
  const { model, startIter } = await attempt();
  expect(startIter).toBe(12);
  expect(weightsOf(model)).toEqual(weightsOf(straight.model));
});

// Each update takes 0.1 from the weight, which starts at 1, and the average moves half the way.
test.each([
  [{ accumulate: 4, maxIters: 3 }, {}, 0.95],
  [{ accumulate: 4, maxEpochs: 1 }, {}, 0.95],
  [{ accumulate: 2, maxIters: 3 }, {}, 0.8625],
  [{ accumulate: 3, maxIters: 3 }, {}, 0.95],
  [{ maxIters: 3 }, {}, 0.7875],
  [{ maxIters: 3 }, { interval: 2 }, 0.8],
  [{ maxIters: 3 }, { interval: 9 }, 0.85],
])('under %o and %o, the last update is averaged once, and validated', async (limits, ema, end) => {
  for (const train of [[one, one, one], new Set([{ ...one }, { ...one }, { ...one }])]) {
    const hooks = [new EmaHook({ decay: 0.5, warmup: false, ...ema })];
    const options = linear({ ...limits, hooks });
    const { valMetrics } = await run(options, { train, val: [one] });
    expect(read(options.variables.w)).toBeCloseTo(end, 6);
    expect(valMetrics.loss).toBeCloseTo(end, 6);
  }
});

test('the last checkpoint has the update of leftover gradients', async () => {
  const attempt = resumable(
    () => linear({ accumulate: 4, maxIters: 3, hooks: [new EmaHook({ decay: 0 })] }),
    () => ({ train: [one] }),
  );
  await attempt();
  const { startIter, weights } = await attempt();
  expect([startIter, read(weights[0].variable)]).toEqual([3, expect.closeTo(0.9, 6)]);
});
