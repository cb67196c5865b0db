// Settings that must take effect in a run. The same tests run on each backend.
import { scratchDir } from '@pkg/harness';
import {
  CheckpointHook,
  findCheckpoint,
  loadCheckpointModel,
  Runner,
  withSeed,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { describe, expect, test } from 'vitest';
import { assertClose, plain, spread } from './layer-sweep.js';

const { layers: L } = tf;
const SHAPE = [2, 2, 2];
const batch = (salt = 0) => tf.tensor(spread(8, salt), SHAPE);
const modelOf = (layers) =>
  withSeed(1, () =>
    tf.sequential({ layers: [L.inputLayer({ batchInputShape: SHAPE }), ...layers()] }),
  );
const lossOf = (model, training, x = batch()) =>
  model.apply(x, { training }).sub(5).square().mean();
const weightsOf = (model) => model.getWeights().map(plain);

function train(model, options = {}, data = {}) {
  const step = options.trainStep
    ? {}
    : { loss: (_, { training }) => ({ loss: lossOf(model, training) }) };
  return new Runner({
    model,
    optimizer: tf.train.sgd(0.1),
    maxIters: 4,
    seed: 1,
    workDir: scratchDir(),
    quiet: true,
    ...step,
    ...options,
  }).run({ train: Array(30).fill({}), ...data });
}

class OwnOptimizer extends tf.Optimizer {
  static className = 'OwnOptimizer';
  applyGradients(gradients) {
    const pairs = Array.isArray(gradients)
      ? gradients.map(({ name, tensor }) => [name, tensor])
      : Object.entries(gradients);
    for (const [name, gradient] of pairs) {
      const variable = tf.engine().registeredVariables[name];
      variable.assign(variable.sub(gradient.mul(0.1)));
    }
  }
}

export function testTraining() {
  describe('a constraint', () => {
    const constrained = (kernelConstraint = tf.constraints.maxNorm({ maxValue: 0.1 })) =>
      modelOf(() => [L.simpleRNN({ units: 2, kernelConstraint })]);
    const normsOf = (model) => plain(model.getWeights()[0].square().sum(0).sqrt());
    const AT_BOUND = [{ shape: [2], values: [0.1, 0.1] }];
    const ways = {
      loss: () => ({}),
      'loss and an optimizer of your own': () => ({ optimizer: new OwnOptimizer() }),
      trainStep: (model) => ({
        trainStep: (_, { optimizer }) => void optimizer.minimize(() => lossOf(model, true)),
      }),
      'a trainStep that assigns the weight': (model) => ({
        trainStep: () => model.getWeights()[0].assign(model.getWeights()[0].mul(3)),
      }),
    };

    test.each(Object.keys(ways))('holds after each update with %s', async (way) => {
      const model = constrained();
      const seen = [];
      const hooks = [{ afterTrainIter: () => void seen.push(normsOf(model)) }];
      await train(model, { ...ways[way](model), hooks });
      expect(seen).toHaveLength(4);
      for (const norms of seen) expect(Math.max(...norms.values)).toBeLessThan(0.10001);
      assertClose([seen[0]], AT_BOUND);
    });

    test('holds in model.fit', async () => {
      const model = constrained();
      model.compile({ optimizer: 'adam', loss: 'meanSquaredError' });
      await model.fit(batch(), tf.ones([2, 2]), { verbose: 0 });
      assertClose([normsOf(model)], AT_BOUND);
    });

    test('is applied once for each update, with its present settings', async () => {
      const constraint = tf.constraints.nonNeg();
      const factors = [2, 3, 5, 7];
      constraint.apply = (weight) => weight.mul(factors.shift());
      const model = constrained(constraint);
      const wanted = plain(model.getWeights()[0].mul(210));
      await train(model, { optimizer: tf.train.sgd(0), ...ways.trainStep(model) });
      assertClose([weightsOf(model)[0]], [wanted]);
    });

    test('that would move the weight again on loading is refused', async () => {
      const run = train(constrained(tf.constraints.minMaxNorm({ rate: 0.5 })));
      await expect(run).rejects.toThrow(/kernel: the constraint minMaxNorm .* rate of 1/);
    });
  });

  describe('a regularizer counts once', () => {
    const options = () => ({
      units: 1,
      kernelInitializer: 'ones',
      kernelRegularizer: tf.regularizers.l1({ l1: 1 }),
    });
    const twice = (layer) => [layer, L.repeatVector({ n: 2 }), L.permute({ dims: [2, 1] }), layer];
    test.each([
      ['an LSTM', 8, () => [L.lstm(options())]],
      [
        'stacked cells',
        7,
        () => [L.rnn({ cell: [L.gruCell(options()), L.simpleRNNCell(options())] })],
      ],
      ['a bidirectional layer', 12, () => [L.bidirectional({ layer: L.gru(options()) })]],
      ['a layer that is used twice', 2, () => twice(L.simpleRNN(options()))],
      [
        'a model in timeDistributed',
        2,
        () => [
          L.timeDistributed({
            layer: tf.sequential({ layers: [L.dense({ ...options(), inputShape: [2] })] }),
          }),
        ],
      ],
    ])('in %s', async (_, penalty, layers) => {
      const input = tf.input({ shape: SHAPE.slice(1) });
      const model = tf.model({
        inputs: input,
        outputs: layers().reduce((x, layer) => layer.apply(x), input),
      });
      expect(tf.addN(model.calculateLosses()).dataSync()[0]).toBe(penalty);
      let seen = 0;
      await train(model, {
        maxIters: 1,
        loss: () => ({ loss: model.apply(batch()).sum().mul(0) }),
        hooks: [
          {
            afterTrainIter: ({ outputs }) => {
              [seen] = outputs.loss.dataSync();
            },
          },
        ],
      });
      expect(seen).toBe(penalty);
    });
  });

  describe('a batch norm', () => {
    test.each([
      ['itself', {}, ({ norm }) => norm],
      ['its model', {}, ({ base }) => base],
      [
        'a model further out, with no weights to train',
        { scale: false, center: false },
        ({ outer }) => outer,
      ],
    ])('uses and keeps its statistics while %s is frozen', async (_, options, pick) => {
      const norm = L.batchNormalization({ ...options, inputShape: SHAPE.slice(1), momentum: 0.5 });
      const base = tf.sequential({ layers: [norm] });
      const outer = tf.sequential({ layers: [L.activation({ inputShape: SHAPE.slice(1) }), base] });
      const model = modelOf(() => [outer, L.dense({ units: 1 })]);
      const statistics = [];
      const afterTrainIter = () => {
        statistics.push(JSON.stringify(plain(norm.movingMean.read())));
        pick({ norm, base, outer }).trainable = statistics.length !== 2 && statistics.length !== 3;
      };
      await train(model, { maxIters: 5, hooks: [{ afterTrainIter }] });
      expect(statistics.map((each) => statistics.indexOf(each))).toEqual([0, 1, 1, 1, 4]);
      pick({ norm, base, outer }).trainable = false;
      assertClose(
        [plain(model.apply(batch(3), { training: true }))],
        [plain(model.predict(batch(3)))],
      );
    });
  });

  describe.each([
    ['a stateful LSTM', () => [L.lstm({ units: 2, stateful: true })]],
    [
      'a stateful bidirectional GRU',
      () => [L.bidirectional({ layer: L.gru({ units: 2, stateful: true }) })],
    ],
    [
      'a stateful convLstm2d',
      () => [
        L.reshape({ targetShape: [2, 2, 1, 1] }),
        L.convLstm2d({ filters: 1, kernelSize: 1, stateful: true }),
      ],
    ],
    ['dropout with a seed', () => [L.dense({ units: 4 }), L.dropout({ rate: 0.5, seed: 3 })]],
  ])('%s', (_, layers) => {
    const trained = async (options, data) => {
      const model = modelOf(layers);
      await train(model, options, data);
      return weightsOf(model);
    };

    test('differs from step to step, and leaks nothing', async () => {
      const watch = async (model) => {
        const [counts, losses] = [[], []];
        const afterTrainIter = ({ outputs }) => void losses.push(outputs.loss.dataSync()[0]);
        const betweenIters = () => void counts.push(tf.memory().numTensors);
        await train(model, {
          optimizer: tf.train.sgd(0),
          maxIters: 9,
          hooks: [{ afterTrainIter, betweenIters }],
        });
        return { losses, growth: counts[7] - counts[4] };
      };
      const { losses, growth } = await watch(modelOf(layers));
      expect(losses[1]).not.toBe(losses[0]);
      // Any run holds its latest losses until they are logged.
      expect(growth).toBe((await watch(modelOf(() => [L.dense({ units: 1 })]))).growth);
    });

    test('resumes exactly', async () => {
      const workDir = scratchDir();
      const hooks = [{ afterTrainIter: ({ iter, stop }) => void (iter === 2 && stop('a break')) }];
      await trained({ workDir, resume: true, hooks });
      expect(await trained({ workDir, resume: true })).toEqual(await trained());
    });

    test('is not changed by validation', async () => {
      const validated = await trained({ valEveryIters: 1 }, { val: [{}, {}] });
      assertClose(validated, await trained(), 1e-6);
    });
  });

  test('a checkpoint of a separable convolution with a depth multiplier loads', async () => {
    const model = modelOf(() => [
      L.reshape({ targetShape: [2, 1, 2] }),
      L.separableConv2d({ filters: 1, kernelSize: 1, depthMultiplier: 3 }),
    ]);
    const { workDir } = await train(model, { maxIters: 1, hooks: [new CheckpointHook()] });
    expect(weightsOf(await loadCheckpointModel(await findCheckpoint(workDir)))).toEqual(
      weightsOf(model),
    );
  });
}
