import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { runScript, scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, test, vi } from 'vitest';
import { CheckpointHook, Runner, TensorBoardHook } from '../../dist/index.js';
import { counting, linear, logged, run, stepsOf } from '../fixtures.ts';

const fail = (message) => {
  throw new Error(message);
};
const data = { train: counting(9, { batchSize: 1 }) };

test.each(['step', 'hook', 'data'])(
  'after an error in the %s, all after-run hooks run, logs are flushed and it is thrown',
  async (place) => {
    const failAt = (here, iter) => here === place && iter === 3 && fail('first');
    const options = linear({ maxIters: 9, workDir: scratchDir() });
    const seen = [];
    const hooks = [
      { beforeTrainIter: ({ iter }) => void failAt('hook', iter), afterRun: () => fail('second') },
      { afterRun: ({ error }) => void seen.push(error.message) },
      new TensorBoardHook({ interval: 2 }),
    ];
    const loss = (batch, { iter }) => failAt('step', iter) || options.loss(batch);
    function* train() {
      for (let iter = 0; ; iter++) yield failAt('data', iter) || { x: tf.ones([1]) };
    }
    const before = tf.memory().numTensors;
    await expect(run({ ...options, loss, hooks }, { train })).rejects.toThrow('first');
    expect(seen).toEqual(['first']);
    expect(stepsOf((await logged(options.workDir))['loss/train'])).toEqual([2, 3]);
    expect(tf.memory().numTensors).toBe(before);
  },
);

test.each([
  ['loss', (w) => w.div(0), /loss was Infinity at iteration 4/],
  // The loss is 0, and its gradient is not finite.
  ['gradient', (w) => w.sub(w).sqrt(), /weight 'w' is not finite after iteration 4/],
])(
  'a %s that is not finite ends the run before a good checkpoint is replaced',
  async (_, broken, message) => {
    const hooks = [new CheckpointHook({ everyIters: 2, keepLast: 1 })];
    const options = linear({ maxIters: 4, workDir: scratchDir(), hooks });
    const loss = (batch, { iter }) =>
      iter === 3 ? { loss: broken(options.variables.w) } : options.loss(batch);
    await expect(run({ ...options, loss }, data)).rejects.toMatchObject({
      code: 'ERR_NOT_FINITE',
      message: expect.stringMatching(message),
    });
    expect(readdirSync(join(options.workDir, 'checkpoints'))).toEqual(['iter-00000002']);
  },
);

test.each([
  [{ maxIter: 1 }, /unknown option 'maxIter'/],
  [{ metadata: { words: new Map() } }, /metadata must be an object of JSON values/],
  [{ parameterGroups: [{ match: 'w' }] }, /must be a regular expression, or layers/],
  [{ optimizer: tf.train.sgd(0), parameterGroups: [{ match: /w/ }] }, /must be above 0/],
  [{ maxIters: 1.5 }, /maxIters must be a whole number/],
  [{ optimizer: 'adam' }, /optimizer must be an optimizer/],
  [{ variables: [tf.scalar(1)] }, /must be a tf.Variable/],
  [{ trainStep() {} }, /either loss or trainStep/],
  [{ loss: undefined, trainStep() {}, clipNorm: 1 }, /clipNorm needs a loss function/],
  [{ resume: true }, /resume needs workDir or s3Dir/],
  [{ workDir: 's3://bucket/run' }, /s3Dir takes a URL/],
  [{ hooks: [{ afterTrainIters() {} }] }, /unknown stage 'afterTrainIters'/],
  [{ hooks: [{ onBatchEnd() {} }] }, /has no stage method/],
  [{ hooks: [TensorBoardHook] }, /must be a hook object/],
  [{ hooks: [{ priority: 'SOON', beforeRun() {} }] }, /from 0 to 100 or one of HIGHEST/],
  [{ hooks: [{ type: 'Tensorboard' }] }, /Unknown hook type 'Tensorboard'/],
  [{ hooks: [{ type: 'TensorBoardHook', intervall: 1 }] }, /unknown option 'intervall'/],
  [{ hooks: [{ type: 'TextLoggerHook', interval: 0 }] }, /TextLoggerHook: the option interval/],
  [{ hooks: [{ type: 'EarlyStoppingHook', monitor: 'reward' }] }, /needs mode/],
])('refuses bad options %#', (options, message) => {
  expect(() => new Runner(linear({ maxIters: 1, ...options }))).toThrow(message);
});

test.each([
  [{ maxIters: undefined }, data, /give maxIters or maxEpochs/],
  [{ optimizer: undefined }, data, /optimizer is required/],
  [{ loss: undefined }, data, /either loss or trainStep/],
  [{ valAtStart: true }, data, /valAtStart needs validation data/],
  [{ parameterGroups: [{ match: /v/ }] }, data, /matches no weight; the weights are \[ 'w' \]/],
  [{}, { train: Promise.resolve([]) }, /await it first/],
  [{ loss: () => tf.scalar(1) }, data, /got a bare tensor/],
  [{ loss: ({ x }) => ({ loss: x }) }, data, /a loss of shape \[1\]/],
  [{ loss: undefined, trainStep: async () => ({}) }, data, /must not be async/],
  [{}, { ...data, validation: data.train }, /unknown option 'validation'/],
  [{}, { ...data, val: tf.data.array([1]).repeat() }, /validation data is endless/],
  [
    { maxIters: undefined, maxEpochs: 1 },
    { train: tf.data.array([1]).repeat() },
    /needs stepsPerEpoch/,
  ],
  [{}, { train: { x: 1 } }, /Data must be an arrayDataset/],
  [{}, { train: { x: tf.ones([2]) } }, /got { x: float32\[2\] }; put a single batch in a list/],
  [
    { hooks: [{ type: 'EarlyStoppingHook', monitor: 'los', mode: 'min' }] },
    data,
    /'los' found no such train metric; there are 'loss'/,
  ],
  [{ hooks: [{ type: 'CheckpointHook', monitor: 'loss/val' }] }, data, /needs validation data/],
  [{ hooks: [{ type: 'LrHook' }, { type: 'CosineLrHook' }] }, data, /one learning-rate hook/],
])('refuses a bad run %#', async (options, runData, message) => {
  await expect(run(linear({ maxIters: 1, ...options }), runData)).rejects.toThrow(message);
});

test('shows the form of a batch that the step fails on', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  const train = tf.data.array([{ xs: { a: 1 }, ys: [1, 2] }]).batch(1);
  await expect(run(linear({ maxIters: 1 }), { train })).rejects.toThrow(TypeError);
  expect(warn).toHaveBeenCalledWith(
    'Warning: Iteration 1 failed on the batch { xs: { a: float32[1] }, ys: float32[1,2] }',
  );
  warn.mockRestore();
});

test('refuses dropLast where it leaves no batch', () => {
  expect(() => counting(3, { batchSize: 4, dropLast: true })).toThrow(/only 3 samples/);
});

test('takes val_loss, as model.fit names it, for the validation loss', async () => {
  const hooks = [{ type: 'EarlyStoppingHook', monitor: 'val_loss', patience: 1, minDelta: 999 }];
  const { stopReason } = await run(linear({ maxEpochs: 5, hooks }), { ...data, val: data.train });
  expect(stopReason).toMatch(/val_loss has not improved/);
});

test('works in SM_OUTPUT_DATA_DIR, else in a new folder under runs/, and exits by itself', async () => {
  const [cwd, output] = [scratchDir(), scratchDir()];
  const { code, stdout } = await runScript(`
    import * as tf from '@tensorflow/tfjs';
    import { Runner } from '@pkg/trainer';
    process.chdir(${JSON.stringify(cwd)});
    const options = { variables: [], optimizer: tf.train.sgd(1), trainStep() {}, maxIters: 1, quiet: true };
    for (const place of ['', '', ${JSON.stringify(output)}]) {
      process.env.SM_OUTPUT_DATA_DIR = place;
      console.log((await new Runner(options).run({ train: [{}] })).workDir);
    }`);
  const made = readdirSync(join(cwd, 'runs')).sort();
  expect(made).toEqual([expect.stringMatching(/^\d{8}-\d{6}$/), expect.any(String)]);
  expect([code, ...stdout.trim().split('\n')]).toEqual([
    0,
    ...made.map((name) => join(cwd, 'runs', name)),
    output,
  ]);
});
