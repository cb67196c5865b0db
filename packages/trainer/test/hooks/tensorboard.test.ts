import { scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { modelGraph } from '../../dist/hooks/model-graph.js';
import { TensorBoardHook, tensorBoard } from '../../dist/index.js';
import {
  counting,
  linear,
  logged,
  noisyModel,
  regression,
  regressionData,
  run,
  stepsOf,
} from '../fixtures.ts';

const data = { train: counting(4, { batchSize: 1 }), val: counting(1, { batchSize: 1 }) };

async function runWith(options, hook) {
  const hooks = [new TensorBoardHook({ interval: 2, ...options }), ...(hook ? [hook] : [])];
  return (await run(linear({ maxIters: 4, hooks }), data)).workDir;
}

test.each([
  [{}, 'learning_rate/train loss/train loss/val mean/train mean/val'],
  [{ preset: 'sagemakercv' }, 'metrics/loss metrics/val_loss'],
  [{ preset: 'ModelScope', skipKeys: ['mean', 'time'] }, 'data_time learning_rate loss val_loss'],
  [{ include: ['lo', /l.s/g, 'ean'], tag: '{mode}/{key}' }, 'train/loss val/loss'],
  [{ logDir: 'board', include: ['mean'] }, 'board:mean/train board:mean/val'],
])('with %o, logs each wanted key once a window', async (options, tags) => {
  const scalars = await logged(await runWith(options));
  expect(Object.keys(scalars).sort().join(' ')).toBe(tags);
  for (const [tag, points] of Object.entries(scalars)) {
    expect(stepsOf(points)).toEqual(tag.includes('val') ? [4] : [2, 4]);
  }
});

test('logs strings as text, and pictures from both buffers', async () => {
  const afterTrainIter = ({ iter, logBuffer, visualizationBuffer }) =>
    tf.tidy(() => {
      logBuffer.update({ note: `at ${iter}`, 'images/s': iter });
      logBuffer.setImage('sample', tf.zeros([iter, 2, 3]));
      if (iter !== 1) return;
      visualizationBuffer.add('pair', [
        tf.zeros([1, 1, 3]),
        { data: new Uint8Array(3), shape: [1, 1, 3] },
      ]);
      visualizationBuffer.add('named', [tf.zeros([1, 1, 1])], ['a.png']);
      expect(() => visualizationBuffer.add('odd', [], ['a.png'])).toThrow(/0 images but 1 file/);
    });
  const workDir = await runWith({ imageInterval: 3 }, { afterTrainIter });
  expect(await logged(workDir, 'text')).toEqual({
    'note/train': [
      [2, 'at 2'],
      [4, 'at 4'],
    ],
  });
  expect((await logged(workDir))['images/s/train']).toEqual([
    [2, 1.5],
    [4, 3.5],
  ]);
  const one = [[1, expect.objectContaining({ height: 1 })]];
  expect(await logged(workDir, 'image')).toEqual({
    sample: [[3, expect.objectContaining({ height: 3 })]],
    'pair/image_0': one,
    'pair/image_1': one,
    'named/a.png': one,
  });
});

test('logs histograms of weights and gradients, the graph and hyperparameters', async () => {
  const hook = new TensorBoardHook({
    weightsInterval: 2,
    gradientsInterval: 3,
    hparams: { depth: 2 },
  });
  const { workDir, weights } = await run(
    regression({ maxIters: 4, hooks: [hook] }),
    regressionData(),
  );
  const histograms = await logged(workDir, 'histogram');
  for (const { name, variable } of weights) {
    expect(stepsOf(histograms[`weights/${name}`])).toEqual([2, 4]);
    const counts = histograms[`gradients/${name}`]?.map(([step, { buckets }]) => [
      step,
      buckets.reduce((sum, { count }) => sum + count, 0),
    ]);
    expect(counts).toEqual(variable.trainable ? [[3, variable.size]] : undefined);
  }
  expect(Object.values(await logged(workDir, 'hparams'))).toEqual([[[0, { depth: 2 }]]]);
  expect(Object.values(await logged(workDir, 'graph'))).toHaveLength(1);
});

test('takes every hyperparameter that the writer does', async () => {
  const hparams = new Map([
    ['optimizer', { name: 'adam', betas: [0.9, 0.99] }],
    ['rest', { seed: 7n, limit: null, bound: Number.NaN, unset: undefined, rate: tf.scalar(0.5) }],
  ]);
  const [[[, values]]] = Object.values(await logged(await runWith({ hparams }), 'hparams'));
  expect(values).toEqual({
    'optimizer.name': 'adam',
    'optimizer.betas': '[ 0.9, 0.99 ]',
    'rest.seed': 7,
    'rest.limit': 'null',
    'rest.bound': 'NaN',
    'rest.rate': 0.5,
  });
  expect(() => new TensorBoardHook({ hparams: [1] })).toThrow('an object of names and values');
});

test('connects residual, shared, nested and multi-output layers', () => {
  const dense = (name, more) => tf.layers.dense({ name, units: 2, ...more });
  const input = tf.input({ name: 'in', shape: [3, 2] });
  const [, hidden, cell] = tf.layers
    .lstm({ name: 'lstm', units: 2, returnState: true })
    .apply(input);
  const inner = tf.sequential({ name: 'inner', layers: [dense('deep', { inputShape: [2] })] });
  const blockIn = tf.input({ shape: [2] });
  const sum = tf.layers.add({ name: 'add' }).apply([blockIn, inner.apply(blockIn)]);
  const block = tf.model({
    name: 'block',
    inputs: blockIn,
    outputs: [sum, dense('side').apply(blockIn)],
  });
  const shared = dense('shared');
  const [main] = block.apply(shared.apply(hidden));
  const [, side] = block.apply(shared.apply(cell));
  const model = tf.model({
    inputs: input,
    outputs: [dense('head1').apply(main), dense('head2').apply(side)],
  });
  const nodes = modelGraph(model);
  expect(nodes.map(({ name, inputs }) => `${name} < ${inputs}`)).toEqual([
    'in < ',
    'lstm < in',
    'shared < lstm:1',
    'block/inner/deep < shared',
    'block/add < shared,block/inner/deep',
    'block/side < shared',
    'head1 < block/add',
    'shared_call2 < lstm:2',
    'block_call2/inner/deep < shared_call2',
    'block_call2/add < shared_call2,block_call2/inner/deep',
    'block_call2/side < shared_call2',
    'head2 < block_call2/side',
  ]);
  expect(nodes[0]).toMatchObject({ op: 'InputLayer', outputShapes: [[-1, 3, 2]] });
});

test.each([
  ['alone', (callback) => callback, 1],
  ['after a plain object', (callback) => [{ onEpochEnd() {} }, callback], 0],
])('the callback for model.fit logs, %s', async (_, arrange, histogramFreq) => {
  const [model, logDir] = [noisyModel(), scratchDir()];
  model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
  const callbacks = arrange(tensorBoard(logDir, { updateFreq: 'batch', histogramFreq }));
  const fit = { epochs: 2, batchSize: 3, validationSplit: 0.25, verbose: 0, callbacks };
  const { history } = await model.fit(tf.randomNormal([8, 3]), tf.ones([8, 1]), fit);
  const scalars = await logged(logDir);
  const curve = (values) => values.map((value, index) => [index + 1, value]);
  expect(scalars['train:epoch_loss']).toEqual(curve(history.loss));
  expect(scalars['val:epoch_loss']).toEqual(curve(history.val_loss));
  expect(stepsOf(scalars['train:batch_loss'])).toEqual([1, 2, 3, 4]);
  expect(Object.keys(await logged(logDir, 'histogram'))).toHaveLength(
    histogramFreq * model.weights.length,
  );
});
