import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { CheckpointHook, EmaHook, TensorBoardHook, TextLoggerHook } from '../../dist/index.js';
import { STAGES } from '../../dist/runner/hook.js';
import { counting, linear, range, regression, regressionData, run, stopAt } from '../fixtures.ts';

function recorder(lines) {
  const record = (stage) => (context) =>
    void lines.push(
      `${stage} ${context.mode} e${context.epoch} i${context.iter}.${context.innerIter}`,
    );
  return Object.fromEntries(STAGES.map((stage) => [stage, record(stage)]));
}

test('calls the stages in order, with counts of what has finished', async () => {
  const lines = [];
  const data = { train: counting(4, { batchSize: 2 }), val: counting(1, { batchSize: 2 }) };
  await run(linear({ maxIters: 3, hooks: [recorder(lines)] }), data);
  expect(lines).toEqual([
    'beforeRun train e0 i0.0',
    'beforeTrainEpoch train e0 i0.0',
    'beforeTrainIter train e0 i0.0',
    'afterTrainIter train e0 i1.1',
    'betweenIters train e0 i1.1',
    'beforeTrainIter train e0 i1.1',
    'afterTrainIter train e0 i2.2',
    'afterTrainEpoch train e0 i2.2',
    'beforeValEpoch val e0 i2.0',
    'beforeValIter val e0 i2.0',
    'afterValIter val e0 i2.1',
    'afterValEpoch val e0 i2.1',
    'betweenIters train e1 i2.0',
    'beforeTrainEpoch train e1 i2.0',
    'beforeTrainIter train e1 i2.0',
    'afterTrainIter train e1 i3.1',
    'afterTrainEpoch train e1 i3.1',
    'beforeValEpoch val e1 i3.0',
    'beforeValIter val e1 i3.0',
    'afterValIter val e1 i3.1',
    'afterValEpoch val e1 i3.1',
    'betweenIters train e1 i3.1',
    'afterTrain train e1 i3.1',
    'afterRun train e1 i3.1',
  ]);
});

test('stops at exactly maxIters, and validates when due and at the end, once each', async () => {
  const small = fc.integer({ min: 1, max: 6 });
  await fc.assert(
    fc.asyncProperty(
      small,
      fc.integer({ min: 1, max: 14 }),
      small,
      fc.boolean(),
      async (length, maxIters, every, isSized) => {
        const seen = { epochs: 0, validated: [] };
        const hook = {
          beforeTrainEpoch: () => void seen.epochs++,
          afterValEpoch: ({ iter }) => void seen.validated.push(iter),
        };
        const batches = range(length).map((value) => ({ x: tf.tensor1d([value]) }));
        const { iter } = await run(linear({ maxIters, valEveryIters: every, hooks: [hook] }), {
          train: isSized ? batches : new Set(batches),
          val: batches,
        });
        expect({ iter, ...seen }).toEqual({
          iter: maxIters,
          epochs: Math.ceil(maxIters / length),
          validated: range(maxIters, 1).filter((at) => at % every === 0 || at === maxIters),
        });
      },
    ),
    { numRuns: 40 },
  );
});

test('validates every n epochs, over the whole pass, weighted by batch size', async () => {
  const seen = [];
  const hook = {
    afterValEpoch: ({ epoch, valMetrics }) => void seen.push([epoch, valMetrics.mean]),
  };
  const data = { train: counting(2, { batchSize: 2 }), val: counting(5, { batchSize: 4 }) };
  const { epoch } = await run(linear({ maxEpochs: 5, valEveryEpochs: 2, hooks: [hook] }), data);
  expect(epoch).toBe(5);
  expect(seen).toEqual([
    [1, 2],
    [3, 2],
    [4, 2],
  ]);
});

test('runs hooks by priority, ties in order, and awaits them', async () => {
  const order = [];
  const hook = (name, priority) => ({
    priority,
    async beforeRun() {
      await new Promise(setImmediate);
      order.push(name);
    },
  });
  const hooks = [
    hook('e', 'LOWEST'),
    hook('b'),
    hook('c', 50),
    hook('a', 'very_high'),
    hook('d', 51),
  ];
  await run(linear({ maxIters: 1, hooks }), { train: counting(1, { batchSize: 1 }) });
  expect(order.join('')).toBe('abcde');
});

test('a stop ends the run after its iteration and leaves the epoch open', async () => {
  const lines = [];
  const options = linear({ maxIters: 9, hooks: [stopAt(2), recorder(lines)] });
  const { stopReason } = await run(options, { train: counting(5, { batchSize: 1 }) });
  expect(stopReason).toBe('stopped by a hook');
  expect(lines.slice(-4).map((line) => line.split(' ')[0])).toEqual([
    'afterTrainIter',
    'betweenIters',
    'afterTrain',
    'afterRun',
  ]);
});

test('lets the event loop turn between steps', async () => {
  let turns = 0;
  const seen = [];
  const hook = {
    beforeTrainIter() {
      seen.push(turns);
      setImmediate(() => turns++);
    },
  };
  await run(linear({ maxIters: 4, hooks: [hook] }), { train: counting(9, { batchSize: 1 }) });
  expect(seen).toEqual([0, 1, 2, 3]);
});

test('reads metrics only when a hook needs them, other outputs never, and nothing synchronously', async () => {
  const reads = vi.spyOn(tf.Tensor.prototype, 'data');
  const syncReads = vi.spyOn(tf.Tensor.prototype, 'dataSync');
  const counts = [];
  const options = linear({ maxIters: 6 });
  const hooks = [
    new TextLoggerHook({ interval: 5 }),
    {
      priority: 100,
      afterTrainIter: ({ outputs }) =>
        void counts.push([
          reads.mock.calls.length,
          outputs.logits.isDisposed,
          outputs.loss.isDisposed,
        ]),
    },
  ];
  const loss = (batch) => ({ loss: options.loss(batch).loss, logits: batch.x.square() });
  await run({ ...options, loss, hooks }, { train: counting(9, { batchSize: 1 }) });
  expect(counts).toEqual([0, 0, 0, 0, 5, 5].map((count) => [count, false, false]));
  expect(syncReads).not.toHaveBeenCalled();
  vi.restoreAllMocks();
});

test('leaves no tensor behind, with every feature on', async () => {
  const counts = new Set();
  const options = regression({ maxIters: 60, accumulate: 2, clipNorm: 1, weightDecay: 0.1 });
  const hooks = () => [
    new TensorBoardHook({ weightsInterval: 3, gradientsInterval: 3 }),
    new CheckpointHook({ monitor: 'loss' }),
    new EmaHook(),
    { type: 'EarlyStoppingHook', patience: 99 },
    {
      beforeTrainIter: ({ iter }) =>
        void (iter > 0 && iter % 30 === 25 && counts.add(tf.memory().numTensors)),
    },
  ];
  await run({ ...options, hooks: hooks() }, regressionData());
  expect(counts.size).toBe(1);
  // The first run made the optimizer's slots.
  const before = tf.memory().numTensors;
  await run({ ...options, hooks: hooks() }, regressionData());
  expect(tf.memory().numTensors).toBe(before);
});
