import * as tf from '@tensorflow/tfjs';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { linear, range, run } from '../fixtures.ts';

let nowMs = 0;

function spend(seconds) {
  nowMs += 1000 * seconds;
}

beforeEach(() => void vi.spyOn(performance, 'now').mockImplementation(() => nowMs));
afterEach(() => void vi.restoreAllMocks());

/** The `data_time` and `time` of an iteration in the middle of an epoch, whose step takes 1 s. */
async function timesOf(train, hooks = [], more = {}) {
  const { loss, ...options } = linear({ maxIters: 4, hooks, ...more });
  const slowLoss = (batch) => spend(1) ?? loss(batch);
  const { logBuffer } = await run({ ...options, loss: slowLoss }, { train, val: [batch()] });
  const { data_time, time } = await logBuffer.mean(1);
  return { data_time, time };
}

const batch = () => ({ x: tf.ones([1]) });
const slowBatch = () => spend(2) ?? batch();
const turn = () => new Promise(setImmediate);

test.each([
  ['afterTrainIter', () => spend(5)],
  ['betweenIters', () => spend(5)],
  ['beforeTrainIter', () => spend(5)],
  ['afterTrainIter', () => turn().then(() => spend(5))],
])('a slow %s hook counts as time, not as data_time (%#)', async (stage, work) => {
  const hooks = [{ priority: 'LOWEST', [stage]: work }];
  expect(await timesOf(range(9).map(batch), hooks)).toEqual({ data_time: 0, time: 6 });
});

test('a validation counts as neither', async () => {
  const hooks = [{ afterValIter: () => spend(5) }];
  const times = await timesOf(range(9).map(batch), hooks, { valEveryIters: 1 });
  expect(times).toEqual({ data_time: 0, time: 1 });
});

/** Endless batches, each of which is made after awaiting `pause`. */
const batchesAfter = (pause) =>
  async function* () {
    for (;;) yield await pause().then(slowBatch);
  };

function* slowBatches() {
  for (;;) yield slowBatch();
}

test.each([
  ['a generator', slowBatches],
  ['a dataset’s map', tf.data.array(range(9)).map(slowBatch)],
  ['a loader that awaits something ready', batchesAfter(async () => {})],
  ['a loader that awaits a quick read', batchesAfter(turn)],
  ['a loader that awaits a slow read', batchesAfter(() => turn().then(turn).then(turn))],
])('the work of %s counts as data_time', async (_, train) => {
  const seen = [];
  const hook = {
    priority: 'LOWEST',
    afterTrainIter: ({ dataTime }) => spend(5) ?? void seen.push(dataTime),
  };
  await timesOf(train, [hook]);
  // The first iteration may also wait while the second batch is begun.
  expect(seen.slice(1)).toEqual([2, 2, 2]);
});
