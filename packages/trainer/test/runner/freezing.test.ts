import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { CheckpointHook, EmaHook, withSeed } from '../../dist/index.js';
import { linear, noisyModel, read, regression, resumable, stopAt, weightsOf } from '../fixtures.ts';

/** A model whose first layer is a model, which is the usual form of a pretrained base. */
function nestedModel() {
  const base = noisyModel();
  return withSeed(2, () => tf.sequential({ layers: [base, tf.layers.dense({ units: 1 })] }));
}

function withFirstLayer(trainable, model = noisyModel()) {
  model.layers[0].trainable = trainable;
  return model;
}

/** Acts only once, so a resumed run cannot count on it. */
const flipAfterFirstEpoch = {
  afterTrainEpoch({ epoch, model }) {
    if (epoch === 0) model.layers[0].trainable = !model.layers[0].trainable;
  },
};

const flipping = (model, hooks = []) =>
  regression({ maxEpochs: 3, hooks: [flipAfterFirstEpoch, ...hooks] }, model);

const kernelOf = (model, index = 0) => [...model.layers[index].weights[0].read().dataSync()];

test.each([
  ['a layer that was thawed', () => flipping(withFirstLayer(false))],
  ['a layer that was frozen', () => flipping(withFirstLayer(true))],
  ['a nested model that was thawed', () => flipping(withFirstLayer(false, nestedModel()))],
  ['a thawed layer under EMA', () => flipping(withFirstLayer(false), [new EmaHook()])],
])('%s stays so across resumes', async (_, options) => {
  const straight = await resumable(options)();
  expect(kernelOf(straight.model)).not.toEqual(kernelOf(options().model));
  const attempt = resumable(options);
  // The first stop comes straight after the change, before any step under it.
  for (const iter of [6, 8]) await attempt([stopAt(iter)]);
  expect(weightsOf((await attempt()).model)).toEqual(weightsOf(straight.model));
});

test('a single weight that was frozen stays so, though a Sequential resets it when first called', async () => {
  const freeze = {
    afterTrainIter({ iter, weights }) {
      if (iter === 2) weights[0].variable.trainable = false;
    },
  };
  const options = () => regression({ maxIters: 6, hooks: [freeze] });
  const attempt = resumable(options);
  const before = kernelOf((await attempt([stopAt(3)])).model);
  const { model } = await attempt();
  expect(kernelOf(model)).toEqual(before);
  expect(weightsOf(model)).toEqual(weightsOf((await resumable(options)()).model));
});

// Each step takes 0.1 from a thawed variable. Its average starts at its first trained value.
test.each([
  ['alone', () => [], 0.7],
  ['under EMA', () => [new EmaHook({ decay: 0.5, warmup: false })], 0.775],
])('a bare variable that was thawed just before a stop stays so, %s', async (_, hooks, end) => {
  const options = () => {
    const [w, late] = [tf.variable(tf.scalar(1)), tf.variable(tf.scalar(1), false)];
    const thaw = {
      betweenIters({ iter }) {
        if (iter === 1) late.trainable = true;
      },
    };
    const loss = () => ({ loss: w.add(late) });
    return linear({ variables: { w, late }, loss, maxIters: 4, hooks: [thaw, ...hooks()] });
  };
  for (const stops of [[], [stopAt(1)]]) {
    const attempt = resumable(options, () => ({ train: [{}] }));
    for (const stop of stops) await attempt([stop]);
    expect(read((await attempt()).weights[1].variable)).toBeCloseTo(end, 6);
  }
});

test('a program that now freezes another layer has its way, and the thawed one stays so', async () => {
  const models = [withFirstLayer(false), withFirstLayer(false)];
  models[1].layers[3].trainable = false;
  const attempt = resumable(() => flipping(models.shift()));
  const kernelsOf = ({ model }) => [0, 3].map((index) => kernelOf(model, index));
  const before = kernelsOf(await attempt([stopAt(8)]));
  const after = kernelsOf(await attempt());
  expect(after[0]).not.toEqual(before[0]);
  expect(after[1]).toEqual(before[1]);
});

test('a layer that the program thaws between two runs of one model trains', async () => {
  const [model, limits] = [withFirstLayer(false), [1, 2]];
  const attempt = resumable(() => regression({ maxEpochs: limits.shift() }, model));
  const before = kernelOf((await attempt()).model);
  model.layers[0].trainable = true;
  expect(kernelOf((await attempt()).model)).not.toEqual(before);
});

test('a retry with the same model object goes by the checkpoint, as does the next process', async () => {
  const options = (model) => flipping(model, [new CheckpointHook({ everyIters: 4 })]);
  const straight = await resumable(() => options(withFirstLayer(false)))();

  const reused = withFirstLayer(false);
  const models = [reused, reused, withFirstLayer(false)];
  const attempt = resumable(() => options(models.shift()));
  const crash = {
    afterTrainIter({ iter }) {
      if (iter === 7) throw new Error('crash');
    },
  };
  // The layer is thawed after iteration 6, and the checkpoint is of iteration 4.
  await expect(attempt([crash])).rejects.toThrow('crash');
  await attempt([stopAt(9)]);
  expect(weightsOf((await attempt()).model)).toEqual(weightsOf(straight.model));
});
