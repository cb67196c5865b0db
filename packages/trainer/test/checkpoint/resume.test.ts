import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import {
  CheckpointHook,
  CosineLrHook,
  EmaHook,
  PlateauLrHook,
  TensorBoardHook,
} from '../../dist/index.js';
import {
  counting,
  linear,
  logged,
  OPTIMIZERS,
  range,
  read,
  regression,
  regressionData,
  run,
  stepsOf,
  stopAt,
  weightsOf,
} from '../fixtures.ts';

const crashAt = (iter, stage = 'afterTrainIter') => ({
  [stage](context) {
    if (context.iter >= iter) throw new Error('crash');
  },
});

/** Runs once for each interruption and then to the end, in one work directory, with a new model each time. */
async function resumed(makeOptions, interruptions, data = regressionData) {
  const workDir = scratchDir();
  const attempt = (hooks) => {
    const options = makeOptions();
    return run({ ...options, workDir, resume: true, hooks: [...options.hooks, ...hooks] }, data());
  };
  for (const hook of interruptions)
    await attempt([hook]).catch((error) => expect(error.message).toBe('crash'));
  return attempt([]);
}

test.each(Object.keys(OPTIMIZERS))(
  'resumes %s bit for bit, with shuffling, dropout, batch normalisation and a schedule',
  async (name) => {
    const options = () =>
      regression({
        optimizer: OPTIMIZERS[name](0.02),
        maxIters: 16,
        hooks: [new CosineLrHook({ warmupIters: 2 }), new CheckpointHook({ everyIters: 3 })],
      });
    const straight = await resumed(options, []);
    const broken = await resumed(options, [crashAt(8), stopAt(10)]);
    expect(broken.startIter).toBe(10);
    expect(weightsOf(broken.model)).toEqual(weightsOf(straight.model));
    expect(weightsOf(straight.model).flat().every(Number.isFinite)).toBe(true);
  },
);

test('resumes from anywhere with accumulation, a plateau and EMA, and logs the same curves', async () => {
  const options = () =>
    regression({
      optimizer: tf.train.adam(0.3),
      maxIters: 26,
      accumulate: 4,
      valEveryIters: 5,
      valEveryEpochs: 1,
      hooks: [
        new PlateauLrHook({ patience: 1, factor: 0.5, minDelta: 9 }),
        new EmaHook(),
        new CheckpointHook({ everyIters: 3 }),
        new TensorBoardHook({ interval: 4 }),
      ],
    });
  const straight = await resumed(options, []);
  expect(straight.currentLr).toBeLessThan(0.1);
  const curves = await logged(straight.workDir);
  const signalAt = (iter, stage) => ({
    [stage]: (context) => context.iter >= iter && context.stop('SIGTERM'),
  });
  const interruption = fc.tuple(
    fc.constantFrom(crashAt, signalAt),
    fc.integer({ min: 1, max: 26 }),
    fc.constantFrom('afterTrainIter', 'afterTrainEpoch', 'afterValIter', 'betweenIters'),
  );
  // A program that listens for the signal is not ended by it.
  const listener = () => {};
  process.on('SIGTERM', listener);
  await fc.assert(
    fc.asyncProperty(interruption, async ([make, iter, stage]) => {
      const { model, workDir } = await resumed(options, [make(iter, stage)]);
      expect(weightsOf(model)).toEqual(weightsOf(straight.model));
      // What a later run logs replaces what an earlier one logged from that step on.
      for (const [tag, points] of Object.entries(await logged(workDir))) {
        const shown = points.filter(([step], index) =>
          points.slice(index + 1).every(([later]) => later > step),
        );
        // A crash also logs its short last window, which is a point that the straight run lacks.
        const extra =
          make === crashAt
            ? shown.find(([step]) => !stepsOf(curves[tag]).includes(step))
            : undefined;
        expect(shown.filter((point) => point !== extra)).toEqual(curves[tag]);
      }
    }),
    { numRuns: 20 },
  );
  process.off('SIGTERM', listener);
});

test('arrayDataset seeks, other data is replayed, and a drawn seed is kept', async () => {
  const options = () => linear({ maxIters: 7, hooks: [] });
  const dataset = counting(5, { batchSize: 1, shuffle: true });
  const opened = vi.spyOn(dataset, 'batchesFrom');
  await resumed(options, [stopAt(3)], () => ({ train: dataset }));
  expect(opened.mock.calls.map(([offset, { epoch }]) => [epoch, offset])).toEqual([
    [0, 0],
    [0, 3],
    [1, 0],
  ]);
  expect(new Set(opened.mock.calls.map(([, { seed }]) => seed)).size).toBe(1);

  function* train({ epoch }) {
    for (const value of range(5)) yield { x: tf.tensor1d([value + 10 * epoch]) };
  }
  const { weights } = await resumed(options, [stopAt(3), stopAt(5)], () => ({ train }));
  expect(read(weights[0].variable)).toBeCloseTo(1 - 0.1 * (0 + 1 + 2 + 3 + 4 + 10 + 11));
});

test('a hook gets its state back, and a rate that the user changed is kept', async () => {
  const state = {
    best: Number.NEGATIVE_INFINITY,
    counts: Float64Array.of(0.1, 2),
    nested: [{ zero: -0, none: undefined }],
  };
  let loaded = {};
  const hook = {
    saveState: () => ({ ...state, tensor: tf.tensor([true, false]) }),
    loadState(saved) {
      loaded = { ...saved, tensor: [saved.tensor.dtype, saved.tensor.arraySync()] };
    },
  };
  const rates = [0.1, 0.5];
  const options = () =>
    linear({ optimizer: tf.train.sgd(rates.shift()), maxIters: 3, hooks: [hook] });
  const { currentLr } = await resumed(options, [stopAt(1)], () => ({
    train: counting(5, { batchSize: 1 }),
  }));
  expect(loaded).toEqual({ ...state, tensor: ['bool', [1, 0]] });
  expect(currentLr).toBe(0.5);
});

test('a finished run that is resumed does nothing, and says so', async () => {
  const options = () => regression({ maxIters: 8, hooks: [new TensorBoardHook()] });
  const { iter, startIter, valMetrics, workDir } = await resumed(options, [{ beforeRun() {} }]);
  expect([iter, startIter]).toEqual([8, 8]);
  const logs = readdirSync(workDir).filter((name) => name.endsWith('.log'));
  const text = logs.map((name) => readFileSync(join(workDir, name), 'utf8')).join('');
  expect(text.match(/No step is left/g)).toHaveLength(1);
  expect((await logged(workDir))['loss/val']).toEqual([
    [6, expect.any(Number)],
    [8, Math.fround(valMetrics.loss)],
  ]);
});

test('an optimizer of another class is saved through its own getWeights', async () => {
  class Custom extends tf.MomentumOptimizer {
    static className = 'Custom';
  }
  const options = () => regression({ optimizer: new Custom(0.02, 0.9), maxIters: 5, hooks: [] });
  const [straight, broken] = [await resumed(options, []), await resumed(options, [stopAt(2)])];
  expect(weightsOf(broken.model)).toEqual(weightsOf(straight.model));
});
