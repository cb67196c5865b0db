import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import {
  CheckpointHook,
  CosineLrHook,
  EarlyStoppingHook,
  EmaHook,
  findCheckpoint,
  LrHook,
  loadCheckpointModel,
  PlateauLrHook,
  StepLrHook,
} from '../../dist/index.js';
import {
  counting,
  linear,
  OPTIMIZERS,
  read,
  regression,
  regressionData,
  run,
  weightsOf,
} from '../fixtures.ts';

const ones = [{ x: tf.ones([1]) }];

/** Gives each validation the next of these scores. */
const scoring = (scores) => ({
  priority: 'HIGHEST',
  afterValEpoch({ valMetrics, epoch }) {
    valMetrics.accuracy = scores[epoch];
  },
});

test.each([
  [new LrHook({ warmupIters: 4 }), [0.25, 0.5, 0.75, 1, 1, 1]],
  [
    new LrHook({ schedule: ({ baseLr, iter }) => baseLr / (iter + 1) }),
    [1, 1 / 2, 1 / 3, 1 / 4, 1 / 5, 1 / 6],
  ],
  [new StepLrHook({ step: [1, 2] }), [1, 1, 0.1, 0.1, 0.01, 0.01]],
  [
    new StepLrHook({ step: 3, gamma: 0.5, byEpoch: false, warmupIters: 2 }),
    [0.5, 1, 1, 0.5, 0.5, 0.5],
  ],
  [new CosineLrHook({ warmupIters: 3, minLr: 0.2 }), [1 / 3, 2 / 3, 1, 1, 0.8, 0.4]],
  [new PlateauLrHook({ monitor: 'accuracy', patience: 1, minLr: 0.3 }), [1, 1, 1, 1, 0.3, 0.3]],
])('schedule %# gives its rates, in a second run too', async (hook, expected) => {
  const optimizer = tf.train.sgd(1);
  for (const _ of ['first', 'second']) {
    const rates = [];
    const hooks = [
      hook,
      scoring([2, 1, 1]),
      { afterTrainIter: ({ currentLr }) => void rates.push(currentLr) },
    ];
    await run(linear({ optimizer, maxEpochs: 3, hooks }), {
      train: counting(2, { batchSize: 1 }),
      val: ones,
    });
    expect(rates).toEqual(expected.map((rate) => expect.closeTo(rate, 6)));
  }
});

test.each(Object.keys(OPTIMIZERS))('a scheduled rate takes effect on %s', async (name) => {
  const endOf = async (rate, hooks) => {
    const options = linear({ optimizer: OPTIMIZERS[name](rate), maxIters: 3, hooks });
    await run(options, { train: ones });
    return read(options.variables.w);
  };
  const scheduled = await endOf(0.01, [new LrHook({ schedule: () => 0.5 })]);
  expect(scheduled).toBe(await endOf(0.5, []));
  expect(scheduled).not.toBe(await endOf(0.01, []));
});

test('early stopping ends the run and restores the best weights, and stays stopped', async () => {
  const options = linear({ maxEpochs: 9, resume: true });
  const hooks = () => [
    new EarlyStoppingHook({ monitor: 'accuracy', patience: 2, minDelta: 0.5 }),
    scoring([1, 2, 2.4, Number.NaN, 9]),
  ];
  const first = await run({ ...options, hooks: hooks() }, { train: ones, val: ones });
  expect(first).toMatchObject({ iter: 4, stopReason: 'accuracy has not improved in 2 checks' });
  expect(read(options.variables.w)).toBeCloseTo(0.8);
  const again = linear({ maxEpochs: 9, resume: true, workDir: first.workDir, hooks: hooks() });
  expect((await run(again, { train: ones, val: ones })).iter).toBe(4);
  expect(read(again.variables.w)).toBeCloseTo(0.8);
});

test('the average is validated and kept, and training never sees it', async () => {
  const seen = { trained: [], validated: [] };
  const options = linear({ maxEpochs: 2 });
  const note = (list) => () => void seen[list].push(read(options.variables.w));
  const hooks = [
    new EmaHook({ decay: 0.5, warmup: false }),
    { afterTrainIter: note('trained'), afterValEpoch: note('validated') },
  ];
  await run({ ...options, hooks }, { train: ones, val: ones });
  const near = (values) => values.map((value) => expect.closeTo(value, 6));
  expect(seen).toEqual({ trained: near([0.9, 0.8]), validated: near([0.95, 0.875]) });
  expect(read(options.variables.w)).toBeCloseTo(0.875, 6);
});

test('under EMA, the best checkpoint’s model has the weights that earned its score', async () => {
  const hooks = [
    new EmaHook(),
    new EarlyStoppingHook({ monitor: 'accuracy' }),
    new CheckpointHook({ monitor: 'accuracy' }),
    scoring([1, 3, 2]),
  ];
  const { model, workDir } = await run(regression({ maxEpochs: 3, hooks }), regressionData());
  const [best, latest] = await Promise.all(
    ['best', 'latest'].map(async (which) =>
      weightsOf(await loadCheckpointModel(await findCheckpoint(workDir, which))),
    ),
  );
  expect(best).toEqual(weightsOf(model));
  expect(latest).not.toEqual(best);
});
