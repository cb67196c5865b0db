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
  collectWarnings,
  counting,
  linear,
  OPTIMIZERS,
  range,
  read,
  regression,
  regressionData,
  resumable,
  run,
  scoring,
  stopAt,
  weightsOf,
} from '../fixtures.ts';

const ones = [{ x: tf.ones([1]) }];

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

function* threeBatches() {
  for (const _ of range(3)) yield ones[0];
}

const notingRates = (rates) => ({ afterTrainIter: ({ currentLr }) => void rates.push(currentLr) });
const cosineAt = (share) => expect.closeTo((0.1 * (1 + Math.cos(Math.PI * share))) / 2, 9);

test.each([
  ['a generator', threeBatches],
  ['a dataset of unknown size', tf.data.generator(threeBatches)],
])('a cosine refuses maxEpochs of %s before the first step', async (_, train) => {
  const rates = [];
  const hooks = [new CosineLrHook(), notingRates(rates)];
  await expect(run(linear({ maxEpochs: 2, hooks }), { train })).rejects.toMatchObject({
    code: 'ERR_INVALID_OPTION',
    message: expect.stringMatching(/stepsPerEpoch or maxIters/),
  });
  expect(rates).toEqual([]);
});

test.each([{ maxEpochs: 2, stepsPerEpoch: 3 }, { maxIters: 6 }, { maxEpochs: 2, maxIters: 6 }])(
  'a cosine over a generator falls at every step under %o',
  async (limits) => {
    const [rates, warnings] = [[], collectWarnings()];
    const hooks = [new CosineLrHook(), notingRates(rates)];
    await run(linear({ ...limits, hooks }), { train: threeBatches });
    expect(rates).toEqual(range(6).map((iter) => cosineAt(iter / 6)));
    expect(warnings).toEqual([]);
  },
);

test('a cosine warns if the epochs of a generator will end the run long before maxIters', async () => {
  const warnings = collectWarnings();
  const options = linear({ maxEpochs: 2, maxIters: 1000, hooks: [new CosineLrHook()] });
  await run(options, { train: threeBatches });
  expect(warnings).toEqual([expect.stringMatching(/iteration 1000.*about iteration 6/)]);
});

test('a cosine goes on from the same share of the run under another batch size', async () => {
  collectWarnings();
  const rates = [];
  const attempt = resumable(() => linear({ maxEpochs: 4, hooks: [new CosineLrHook()] }));
  await attempt([stopAt(9)], { train: counting(4, { batchSize: 1 }) });
  await attempt([notingRates(rates)], { train: counting(4, { batchSize: 2 }) });
  expect(rates).toEqual([4 / 8, 5 / 8, 6 / 8, 7 / 8].map(cosineAt));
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
