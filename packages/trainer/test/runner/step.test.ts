import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { arrayDataset, withSeed } from '../../dist/index.js';
import {
  counting,
  linear,
  range,
  read,
  regression,
  regressionData,
  run,
  weightsOf,
} from '../fixtures.ts';

const closeTo = (weights) =>
  weights.map((values) => values.map((value) => expect.closeTo(value, 5)));

test('takes the same steps as model.fit, regularizers and frozen layers included', async () => {
  const build = () =>
    withSeed(3, () =>
      tf.sequential({
        layers: [
          tf.layers.dense({ inputShape: [2], units: 3, trainable: false }),
          tf.layers.dense({ units: 1, kernelRegularizer: tf.regularizers.l2({ l2: 0.5 }) }),
        ],
      }),
    );
  const [x, y] = [tf.tensor(range(10).map(Math.sin), [5, 2]), tf.tensor(range(5), [5, 1])];
  const fitted = build();
  fitted.compile({ optimizer: tf.train.adam(0.02), loss: 'meanSquaredError' });
  await fitted.fit(x, y, { batchSize: 2, epochs: 3, shuffle: false, verbose: 0 });
  const { model } = await run(regression({ maxEpochs: 3 }, build()), {
    train: arrayDataset({ x, y }, { batchSize: 2 }),
  });
  expect(weightsOf(model)).toEqual(closeTo(weightsOf(fitted)));
  expect(weightsOf(model)).not.toEqual(weightsOf(build()));
});

test.each([
  [{ clipNorm: 1 }, [1 - 0.6, 1 - 0.8]],
  [{ clipNorm: 10 }, [1 - 3, 1 - 4]],
  [{ clipValue: 3.5 }, [1 - 3, 1 - 3.5]],
  [{ weightDecay: 0.25, noDecay: /b/g }, [0.75 - 3, 1 - 4]],
])('updates bare variables under %o', async (options, expected) => {
  const [a, b, unused] = range(3).map(() => tf.variable(tf.scalar(1)));
  const loss = () => ({ loss: a.mul(3).add(b.mul(4)), a });
  const { logBuffer } = await run(
    { variables: { a, b, unused }, optimizer: tf.train.sgd(1), loss, maxIters: 1, ...options },
    { train: [{}] },
  );
  expect([[a, b, unused].map(read)]).toEqual(closeTo([[...expected, 1]]));
  expect((await logBuffer.mean()).grad_norm).toBe(options.clipNorm && 5);
});

class Rateless extends tf.Optimizer {
  applyGradients() {}
}

test.each([
  ['is missing', {}],
  ['can only be set', { setLearningRate() {} }],
  ['is a function', { learningRate: () => 0.1 }],
  ['is a tensor', { learningRate: tf.scalar(0.1) }],
])('refuses weightDecay, and only that, if the rate of the optimizer %s', async (_, fields) => {
  const options = linear({ optimizer: Object.assign(new Rateless(), fields), maxIters: 1 });
  const data = { train: counting(1, { batchSize: 1 }) };
  expect(() => run({ ...options, weightDecay: 0.1 }, data)).toThrow(/weightDecay is scaled by/);
  const { currentLr } = await run({ ...options, weightDecay: 0 }, data);
  expect([currentLr, read(options.variables.w)]).toEqual([Number.NaN, 1]);
});

test('accumulation equals larger batches, with a short batch and a remainder', async () => {
  const endOf = async (batchSize, accumulate) => {
    const options = linear({ optimizer: tf.train.momentum(0.1, 0.5), maxEpochs: 1, accumulate });
    await run(options, { train: counting(15, { batchSize }) });
    return read(options.variables.w);
  };
  expect(await endOf(2, 3)).toBeCloseTo(await endOf(6, 1), 5);
  expect(await endOf(2, 1)).not.toBeCloseTo(await endOf(6, 1), 1);
});

test('a layer that is thawed in mid-run trains, and others keep their optimizer slots', async () => {
  const options = regression({ maxIters: 6 });
  const [first] = options.model.layers;
  first.trainable = false;
  const seen = [];
  const afterTrainIter = ({ iter }) => {
    seen.push(read(first.getWeights()[0]));
    first.trainable = iter >= 3;
  };
  await run({ ...options, hooks: [{ afterTrainIter }] }, regressionData());
  expect(new Set(seen.slice(0, 3)).size).toBe(1);
  expect(new Set(seen).size).toBe(4);
});

test('a seed fixes dropout, which differs from step to step, and Math.random is put back', async () => {
  const { random } = Math;
  const draws = async (seed) => {
    const seen = [];
    const trainStep = () => void seen.push(read(tf.randomUniform([1])));
    await run(linear({ loss: undefined, trainStep, maxIters: 3, seed }), { train: [{}] });
    return seen;
  };
  expect(await draws(1)).toEqual(await draws(1));
  expect(new Set([...(await draws(1)), ...(await draws(2))]).size).toBe(6);
  expect(Math.random).toBe(random);
});

test('trainStep does its own update, and valStep validates', async () => {
  const { loss, ...options } = linear({ maxEpochs: 1 });
  const trainStep = (batch, { optimizer }) => ({
    loss: optimizer.minimize(() => loss(batch).loss, true, [options.variables.w]),
    x: batch.x,
  });
  const data = counting(3, { batchSize: 3 });
  const { valMetrics } = await run(
    { ...options, trainStep, valStep: loss },
    { train: data, val: data },
  );
  expect(valMetrics).toEqual({ loss: expect.closeTo(0.9), mean: 1 });
});
