import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { CosineLrHook, LrHook, StepLrHook, saveOptimizer } from '../../dist/index.js';
import {
  counting,
  linear,
  noisyModel,
  OPTIMIZERS,
  read,
  regression,
  regressionData,
  resumable,
  run,
  stopAt,
  weightsOf,
} from '../fixtures.ts';

const train = counting(8, { batchSize: 2 });

/** Variables that each have a loss of their own, so that each trains as it would alone. */
async function trainApart(names, options) {
  const variables = Object.fromEntries(names.map((name) => [name, tf.variable(tf.scalar(1))]));
  const loss = ({ x }) => ({
    loss: tf.addN(Object.values(variables).map((w) => x.sub(w).square().mean())),
  });
  await run(
    { variables, loss, maxEpochs: 2, hooks: [new CosineLrHook({ warmupIters: 2 })], ...options },
    { train },
  );
  return Object.values(variables).map(read);
}

test.each(Object.keys(OPTIMIZERS))(
  'under %s, a group trains as it would with an optimizer of its own',
  async (name) => {
    const alone = (rate, weightDecay) =>
      trainApart(['w'], { optimizer: OPTIMIZERS[name](rate), weightDecay });
    const together = await trainApart(['slow', 'slow_bias', 'quick', 'rest', 'still'], {
      optimizer: OPTIMIZERS[name](0.05),
      weightDecay: 0.1,
      noDecay: /bias/,
      parameterGroups: [
        { match: /slow/g, learningRate: 0.01, weightDecay: 0.5 },
        { match: /slow|quick/, learningRate: 0.1 },
        { match: /still/, learningRate: 0 },
      ],
    });
    const wanted = [
      await alone(0.01, 0.5),
      await alone(0.01, 0),
      await alone(0.1, 0.1),
      await alone(0.05, 0.1),
    ];
    expect(together).toEqual([...wanted.flat().map((value) => expect.closeTo(value, 5)), 1]);
  },
);

test('a group may be given as layers, and a constraint holds after the group’s own step', async () => {
  const trained = async (rate, groupsOf) => {
    const dense = {
      inputShape: [1],
      units: 1,
      kernelInitializer: 'ones',
      kernelConstraint: 'nonNeg',
    };
    const model = tf.sequential({ layers: [tf.layers.dense({ ...dense, useBias: false })] });
    const loss = () => ({ loss: model.apply(tf.ones([1, 1])).sum() });
    await run(
      { model, loss, optimizer: tf.train.sgd(rate), maxIters: 1, parameterGroups: groupsOf(model) },
      { train },
    );
    return weightsOf(model)[0][0];
  };
  expect(await trained(4, ({ layers }) => [{ match: layers, learningRate: 0.5 }])).toBe(0.5);
  expect(await trained(0.5, (model) => [{ match: model, learningRate: 4 }])).toBe(0);
});

test('a run with groups resumes bit for bit', async () => {
  const options = () => {
    const model = noisyModel();
    return regression(
      { maxEpochs: 2, parameterGroups: [{ match: model.layers[0], learningRate: 0.003 }] },
      model,
    );
  };
  const attempt = resumable(options);
  await attempt([stopAt(4)]);
  expect(weightsOf((await attempt()).model)).toEqual(
    weightsOf((await run(options(), regressionData())).model),
  );
});

test('each optimizer may have a schedule, which goes on after a resume', async () => {
  const rates = [];
  const attempt = resumable(
    () => {
      const second = tf.train.momentum(8, 0.9);
      const hooks = [
        new LrHook({ warmupIters: 2 }),
        new StepLrHook({ optimizer: second, step: 1, gamma: 0.5, byEpoch: false }),
        saveOptimizer(second),
        {
          afterTrainIter: ({ currentLr }) => void rates.push(`${currentLr} ${second.learningRate}`),
        },
      ];
      return linear({ maxIters: 4, hooks });
    },
    () => ({ train }),
  );
  await attempt([stopAt(2)]);
  await attempt();
  expect(rates).toEqual(['0.05 8', '0.1 4', '0.1 2', '0.1 1']);

  const optimizer = tf.train.sgd(1);
  const hooks = [new LrHook(), new LrHook({ optimizer })];
  await expect(run(linear({ maxIters: 1, optimizer, hooks }), { train })).rejects.toThrow(
    /for each optimizer/,
  );
});
