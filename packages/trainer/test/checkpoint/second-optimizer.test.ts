import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { saveOptimizer } from '../../dist/index.js';
import { counting, read, run, stopAt } from '../fixtures.ts';

async function duel(options = {}, ...hooks) {
  const [a, b] = [1, 2].map((value) => tf.variable(tf.scalar(value)));
  const second = tf.train.adam(0.1);
  const trainStep = ({ x }, { optimizer }) => {
    const gap = () => x.mean().mul(a).sub(b).square();
    optimizer.minimize(gap, false, [a]);
    second.minimize(() => gap().neg(), false, [b]);
  };
  const { workDir } = await run(
    {
      variables: { a, b },
      optimizer: tf.train.adam(0.1),
      trainStep,
      maxIters: 8,
      resume: true,
      hooks: [saveOptimizer(second), ...hooks],
      ...options,
    },
    { train: counting(8, { batchSize: 1 }) },
  );
  return { workDir, values: [a, b].map(read) };
}

test('a trainStep with a second optimizer resumes bit for bit', async () => {
  const { workDir } = await duel({}, stopAt(3));
  expect((await duel({ workDir })).values).toEqual((await duel()).values);
});

test('saveOptimizer refuses what is no optimizer', () => {
  expect(() => saveOptimizer('adam')).toThrow(/expected an optimizer/);
});
