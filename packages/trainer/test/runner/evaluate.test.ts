import { existsSync, readdirSync } from 'node:fs';
import { ROOT_DIR, runScript, scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import {
  CheckpointHook,
  EarlyStoppingHook,
  EmaHook,
  findCheckpoint,
  Runner,
  TensorBoardHook,
  withSeed,
} from '../../dist/index.js';
import {
  counting,
  interruptAt,
  linear,
  logged,
  noisyModel,
  regression,
  regressionData,
  resumable,
  run,
  savedIters,
  scoring,
  stepsOf,
  stopAt,
  weightsOf,
} from '../fixtures.ts';

const [five, nine] = [5, 9].map((count) => counting(count, { batchSize: 2 }));
const evaluator = (options) =>
  new Runner(linear({ optimizer: undefined, quiet: true, ...options }));

test('evaluate gives the means with no optimizer or limit, and leaves no file or tensor', async () => {
  const runner = evaluator();
  const before = tf.memory().numTensors;
  expect(await runner.evaluate(five)).toEqual({ loss: 2, mean: 2 });
  expect(await runner.evaluate({ five, nine })).toEqual({
    'five/loss': 2,
    'five/mean': 2,
    'nine/loss': 4,
    'nine/mean': 4,
  });
  expect([tf.memory().numTensors, existsSync('runs')]).toEqual([before, false]);
  const valStep = ({ x }) => ({ largest: x.max() });
  expect(await evaluator({ loss: undefined, valStep }).evaluate(five)).toEqual({ largest: 2.4 });
});

test('evaluate changes no weight or statistic, even if the step trains them or fails', async () => {
  const model = noisyModel();
  const before = weightsOf(model);
  let calls = 0;
  const loss = ({ x }) => {
    if (++calls === 5) throw new Error('broken');
    return { loss: model.apply(x, { training: true }).mean() };
  };
  const runner = new Runner({ model, loss, quiet: true });
  await runner.evaluate(regressionData().val);
  expect(weightsOf(model)).toEqual(before);
  await expect(runner.evaluate(regressionData().val)).rejects.toThrow('broken');
  expect(weightsOf(model)).toEqual(before);
});

test('after a run, evaluate adds to its logs, and calls only the hooks that watch', async () => {
  const stages = [];
  const note = (stage) => ({ [stage]: ({ mode }) => void stages.push(`${stage} ${mode}`) });
  const hooks = [
    new TensorBoardHook({ hparams: { depth: 1 } }),
    new CheckpointHook({ monitor: 'loss' }),
    new EarlyStoppingHook({ monitor: 'accuracy' }),
    new EmaHook(),
    scoring([0.9, 0.5, 0.1]),
    { ...note('beforeRun'), ...note('afterValEpoch'), ...note('afterRun') },
    note('afterRun'),
    { ...note('afterValEpoch'), trainingOnly: true },
  ];
  const workDir = scratchDir();
  const runner = new Runner(regression({ maxEpochs: 2, hooks, workDir, quiet: true }));
  const { train, val } = regressionData();
  const { valMetrics } = await runner.run({ train, val });
  const saved = savedIters(workDir);
  stages.length = 0;

  expect(await runner.evaluate(val)).toEqual({ loss: valMetrics.loss, accuracy: 0.1 });
  expect(stages).toEqual(['beforeRun test', 'afterValEpoch test', 'afterRun test']);
  expect(savedIters(workDir)).toEqual(saved);
  const scalars = await logged(workDir);
  expect(scalars['loss/test']).toEqual([[12, Math.fround(valMetrics.loss)]]);
  expect(stepsOf(scalars['loss/val'])).toEqual([6, 12, 13]);
  expect(Object.values(await logged(workDir, 'hparams')).flat()).toHaveLength(1);

  // Another runner is another run, and the checkpoints there are no obstacle.
  await new Runner(regression({ workDir, quiet: true, hooks: [new TensorBoardHook()] })).evaluate(
    val,
  );
  expect(Object.keys(await logged(workDir))).toContain('run-2:loss/test');
});

test('a signal gives no means of a part of the data', async () => {
  const hooks = [interruptAt(0, 'afterValIter')];
  await expect(evaluator({ hooks }).evaluate(five)).rejects.toMatchObject({ code: 'ERR_STOPPED' });
  const { code, stdout } = await runScript(
    `
    import { Runner } from '@pkg/trainer';
    import * as tf from '@tensorflow/tfjs';
    const hooks = [{ afterValIter: () => void process.emit('SIGTERM', 'SIGTERM') }];
    const runner = new Runner({ variables: [], valStep: () => ({ one: 1 }), hooks, quiet: true });
    console.log(await runner.evaluate([1, 2]));`,
    { cwd: ROOT_DIR },
  );
  expect({ code, stdout }).toEqual({ code: 143, stdout: '' });
});

test('refuses what cannot be evaluated', async () => {
  const runner = evaluator();
  await expect(runner.evaluate()).rejects.toThrow(/expected data/);
  await expect(runner.evaluate({})).rejects.toThrow(/no set in it/);
  await expect(runner.evaluate({ five, none: [] })).rejects.toThrow(/data 'none' gave no batch/);
  await expect(evaluator({ loss: undefined }).evaluate(five)).rejects.toThrow(
    /needs loss or valStep/,
  );
  const first = runner.evaluate(five);
  await expect(runner.evaluate(five)).rejects.toThrow(/one thing at a time/);
  await first;
});

test('predict joins the rows of all batches, in the form that the step gives', async () => {
  const model = noisyModel();
  const x = tf.range(0, 15).reshape([5, 3]);
  const batches = tf.split(x, [2, 2, 1]);
  const runner = new Runner({ model });
  const wanted = model.predict(x).arraySync();
  const before = tf.memory().numTensors;
  const outputs = await runner.predict(batches.map((x) => ({ x })));
  expect([outputs.arraySync(), tf.memory().numTensors]).toEqual([wanted, before + 1]);
  expect((await runner.predict(batches)).arraySync()).toEqual(wanted);

  const { odd, twice } = await runner.predict(five, ({ x }) => ({
    odd: x.mod(2).toBool(),
    twice: x.mul(2),
  }));
  expect([odd.dtype, odd.arraySync(), twice.arraySync()]).toEqual([
    'bool',
    [0, 1, 0, 1, 0],
    [0, 2, 4, 6, 8],
  ]);
  const [names] = await runner.predict([['a', 'b'], ['c']], (batch) => [tf.tensor(batch)]);
  expect(names.arraySync()).toEqual(['a', 'b', 'c']);

  await expect(runner.predict(five, ({ x }) => x.sum())).rejects.toThrow(/a row for each sample/);
  await expect(runner.predict(five, ({ x }) => tf.outerProduct(x, x))).rejects.toThrow(
    /float32\[2\] and float32\[1\]/,
  );
  await expect(runner.predict([{ image: x }])).rejects.toThrow(/has no x/);
});

test('predict says what to do with a single batch', async () => {
  const [runner, x] = [new Runner({ model: noisyModel() }), tf.ones([2, 3])];
  for (const batch of [x, { x }])
    await expect(runner.predict(batch)).rejects.toThrow(/^The data of predict .* in a list$/);
});

test('predict gives a row for each sample in order, whatever shuffle and dropLast say', async () => {
  const shuffling = counting(9, { batchSize: 4, shuffle: true, dropLast: true });
  const rows = await new Runner({ model: noisyModel() }).predict(shuffling, ({ x }) => x.add(1));
  expect(rows.arraySync()).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
});

test.each([
  [[five, five], /several validation sets go in an object by name/],
  [new Map([['five', five]]), /several validation sets go in an object by name/],
  [{ five, other: undefined }, /The validation data 'other' must be an arrayDataset/],
  [Promise.resolve(five), /await it first/],
])('what is no validation data is refused before the first step (%#)', async (val, message) => {
  const options = linear({ maxIters: 2, workDir: scratchDir(), quiet: true });
  const before = options.variables.w.arraySync();
  await expect(new Runner(options).run({ train: five, val })).rejects.toThrow(message);
  expect(options.variables.w.arraySync()).toBe(before);
});

test('several validation sets make one validation, with the set in each key', async () => {
  const seen = [];
  const hooks = [
    new TensorBoardHook(),
    new EmaHook(),
    new CheckpointHook({ monitor: 'lossy/mean', mode: 'max' }),
    {
      afterValIter: ({ valSet }) => void seen.push(valSet),
      afterValEpoch: ({ valSet }) => void seen.push(valSet),
    },
  ];
  const val = { clean: counting(3, { batchSize: 2 }), lossy: () => [{ x: tf.tensor([7]) }] };
  const { valMetrics, workDir } = await run(linear({ maxEpochs: 1, hooks }), { train: five, val });
  expect(seen).toEqual(['clean', 'clean', 'lossy', undefined]);
  expect(valMetrics).toMatchObject({ 'clean/mean': 1, 'lossy/mean': 7 });
  expect((await logged(workDir))['lossy/mean/val']).toEqual([[3, 7]]);
  expect(await findCheckpoint(workDir, 'best')).toMatch(/iter-00000003$/);
});

test('valAtStart validates once before the first step, and changes nothing in training', async () => {
  const options = (valAtStart) => () =>
    regression({ maxEpochs: 2, valAtStart, hooks: [new TensorBoardHook(), new EmaHook()] });
  const straight = await resumable(options(false))();
  const attempt = resumable(options(true));
  await attempt([stopAt(2)]);
  const { model, workDir } = await attempt();
  expect(weightsOf(model)).toEqual(weightsOf(straight.model));
  expect(stepsOf((await logged(workDir))['loss/val'])).toEqual([0, 6, 12]);
  expect(savedIters(workDir)).toEqual([2, 6, 12]);
});

test('under valAtStart the first weights can be the best, and a run resumes from them', async () => {
  const worsening = {
    priority: 'HIGHEST',
    afterValEpoch: ({ valMetrics, iter }) => void Object.assign(valMetrics, { f1: -iter }),
  };
  const hooks = () => [worsening, new CheckpointHook({ monitor: 'f1' })];
  const options = () => regression({ maxEpochs: 1, valAtStart: true, hooks: hooks() });
  const attempt = resumable(options);
  await expect(
    attempt([{ afterTrainIter: () => Promise.reject(new Error('crash')) }]),
  ).rejects.toThrow('crash');
  const { model, workDir } = await attempt();
  expect(weightsOf(model)).toEqual(weightsOf((await resumable(options)()).model));
  expect(await findCheckpoint(workDir, 'best')).toMatch(/iter-00000000$/);
  expect(readdirSync(`${workDir}/checkpoints`)).toHaveLength(2);
});

test('each set starts a stateful layer from zeros, and neither they nor a hook touch its training state', async () => {
  const x = tf.ones([1, 2, 1]);
  const trained = async (val, hooksOf = () => []) => {
    const rnn = { units: 2, stateful: true, batchInputShape: x.shape };
    const model = withSeed(1, () => tf.sequential({ layers: [tf.layers.simpleRNN(rnn)] }));
    const loss = (_, { training }) => ({ loss: model.apply(x, { training }).sum() });
    return run(regression({ loss, maxEpochs: 3, hooks: hooksOf(model) }, model), {
      train: [{ x }],
      val,
    });
  };
  const { model, valMetrics } = await trained({ a: [{ x }], b: [{ x }] }, (own) => [
    { afterValEpoch: () => own.resetStates() },
  ]);
  expect(valMetrics['b/loss']).toBe(valMetrics['a/loss']);
  expect(weightsOf(model)).toEqual(weightsOf((await trained(undefined)).model));
});
