import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { TensorBoardHook } from '../../dist/index.js';
import { collectWarnings, logged, read, run } from '../fixtures.ts';

/** Trains `a` and `b` from 1 for four iterations, and gives the logged gradients by tag. */
async function gradientsOf(makeStep) {
  const [a, b] = [tf.variable(tf.scalar(1)), tf.variable(tf.scalar(1))];
  const hooks = [new TensorBoardHook({ gradientsInterval: 2 })];
  const options = { variables: { a, b }, optimizer: tf.train.sgd(0.25), maxIters: 4, hooks };
  const before = tf.memory().numTensors;
  const { workDir } = await run({ ...options, trainStep: makeStep(a, b) }, { train: [{}] });
  expect(tf.memory().numTensors).toBe(before);
  const histograms = Object.entries(await logged(workDir, 'histogram'));
  return Object.fromEntries(
    histograms.map(([tag, points]) => [
      tag,
      points.map(([step, value]) => [step, middleOf(value)]),
    ]),
  );
}

/** The one value in a histogram. */
function middleOf({ buckets }) {
  const { left, right } = buckets.find(({ count }) => count > 0);
  return (left + right) / 2;
}

const second = tf.train.sgd(0.25);
// The loss is a² + 3b, so each step halves `a`.
const lossOf = (a, b) => () => a.square().add(b.mul(3));

test.each([
  ['minimize', (a, b, optimizer) => optimizer.minimize(lossOf(a, b), false, [a, b])],
  [
    'variableGrads',
    (a, b, optimizer) => optimizer.applyGradients(tf.variableGrads(lossOf(a, b), [a, b]).grads),
  ],
  [
    'two optimizers',
    (a, b, optimizer) => {
      optimizer.minimize(lossOf(a, b), false, [a]);
      second.minimize(lossOf(a, b), false, [b]);
    },
  ],
])('logs the gradients that a trainStep takes with %s', async (_, update) => {
  const warnings = collectWarnings();
  const gradients = await gradientsOf(
    (a, b) =>
      (_, { optimizer }) =>
        void update(a, b, optimizer),
  );
  const at = (step, value) => [step, expect.closeTo(value, 1)];
  expect(gradients).toEqual({
    'gradients/a': [at(2, 1), at(4, 0.25)],
    'gradients/b': [at(2, 3), at(4, 3)],
  });
  expect(warnings).toEqual([]);
});

test('says once that there is nothing to log, if a trainStep takes no gradient', async () => {
  const warnings = collectWarnings();
  expect(await gradientsOf((a) => () => a.assign(tf.scalar(read(a) / 2)))).toEqual({});
  expect(warnings).toEqual([expect.stringMatching(/gradientsInterval has nothing to log/)]);
});
