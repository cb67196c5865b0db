import { hasConda, scratchDir } from '@pkg/harness';
import { Runner, saveOptimizer, useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { beforeAll, describe, expect, test } from 'vitest';
import { inTorch } from './layer-references.js';
import { assertClose, plain } from './layer-sweep.js';
import { descend, GRADIENTS, OPTIMIZERS, START } from './optimizer-cases.js';

const use = (backend) => useBackend(backend, { log: () => {} });
const NAMES = Object.keys(OPTIMIZERS);

describe.runIf(hasConda())('PyTorch agrees', () => {
  const names = NAMES.filter((name) => OPTIMIZERS[name].torch);
  let wanted = [];
  beforeAll(async () => {
    const inputs = [
      { shape: [4], values: START },
      { shape: [GRADIENTS.length, 4], values: GRADIENTS.flat() },
    ];
    wanted = await inTorch(
      names.map((name) => ({ torch: `descend(x, y, ${OPTIMIZERS[name].torch})`, inputs })),
    );
  });

  describe.each(['wasm', 'tensorflow'])('on %s', (backend) => {
    beforeAll(() => use(backend));
    test.each(names)('with %s', (name) => {
      assertClose([plain(descend(OPTIMIZERS[name].make()))], [wanted[names.indexOf(name)]], 2e-5);
    });
  });
});

describe.each(['wasm', 'tensorflow'])('on %s', (backend) => {
  beforeAll(() => use(backend));

  test('Adam takes the same steps on a large weight as on a small one, and leaves copies alone', () => {
    const after = (copies) => {
      const weight = tf.variable(tf.tile([[0.5, -2, 0, 3]], [copies, 1]));
      const before = weight.clone();
      const adam = tf.train.adam(0.1, 0.8, 0.95, 0.01);
      for (let step = 0; step < 8; step++) adam.minimize(() => weight.sin().sum(), false, [weight]);
      expect([...before.dataSync().slice(-4)]).toEqual([0.5, -2, 0, 3]);
      return [...weight.dataSync().slice(-4)];
    };
    expect(after(10_000)).toEqual(after(1).map((value) => expect.closeTo(value, 5)));
  });

  test('centred RMSProp adds epsilon to the variance', () => {
    const weight = tf.variable(tf.scalar(0));
    tf.train.rmsprop(1, 0.5, 0, 0.75, true).minimize(() => weight.mul(1));
    // The variance is 0.5 − 0.5².
    expect(weight.dataSync()[0]).toBeCloseTo(-1, 5);
  });

  test('centred RMSProp stays finite under a steady gradient', () => {
    const weight = tf.variable(tf.zeros([4]));
    const optimizer = tf.train.rmsprop(1e-3, 0.3, 0, 1e-10, true);
    const steady = { [weight.name]: tf.tensor([0.7, 3.3, 11, 123]) };
    for (let step = 0; step < 40; step++) optimizer.applyGradients(steady);
    expect([...weight.dataSync()].every(Number.isFinite)).toBe(true);
  });

  test("Adamax's decay divides the rate by 1 + decay × steps", () => {
    const weight = tf.variable(tf.scalar(0));
    const optimizer = tf.train.adamax(1, 0.9, 0.999, 1e-8, 0.5);
    for (let step = 0; step < 3; step++) optimizer.minimize(() => weight.mul(2));
    expect(weight.dataSync()[0]).toBeCloseTo(-(1 + 1 / 1.5 + 1 / 2), 4);
  });

  test('setMomentum takes effect', () => {
    const optimizer = tf.train.momentum(0.1, 0.9);
    optimizer.setMomentum(0.2);
    expect(plain(descend(optimizer))).toEqual(plain(descend(tf.train.momentum(0.1, 0.2))));
  });

  test.each(NAMES)(
    '%s keeps slots with their variables when the set of gradients changes',
    (name) => {
      const train = (listOf) => {
        const optimizer = OPTIMIZERS[name].make();
        const variables = [0, 1].map(() => tf.variable(tf.tensor(START)));
        GRADIENTS.forEach((gradient, step) => {
          const all = variables.map(({ name }, index) => ({
            name,
            tensor: step % 3 === index ? null : tf.tensor(gradient).add(index),
          }));
          optimizer.applyGradients(listOf(all));
        });
        return variables.map(plain);
      };
      expect(train((all) => all.filter(({ tensor }) => tensor))).toEqual(train((all) => all));
    },
  );
});

test.each([
  ['own', false],
  ['further', true],
])(
  'a resumed trainStep finds the slots of its %s optimizer, whichever variable comes first',
  async (_, isFurther) => {
    await use('wasm');
    const train = async (workDir, stopAt) => {
      const variables = [1, 2].map((value) => tf.variable(tf.scalar(value)));
      const optimizer = tf.train.momentum(0.1, 0.9);
      await new Runner({
        variables,
        workDir,
        resume: true,
        quiet: true,
        maxIters: 8,
        optimizer: isFurther ? tf.train.sgd(0) : optimizer,
        trainStep: (_, { iter }) => void optimizer.minimize(() => variables[iter % 2].square()),
        hooks: [
          ...(isFurther ? [saveOptimizer(optimizer)] : []),
          { afterTrainIter: ({ iter, stop }) => void (iter === stopAt && stop('a break')) },
        ],
      }).run({ train: Array(8).fill({}) });
      return variables.map(plain);
    };
    const whole = await train(scratchDir());
    for (const stopAt of [3, 4]) {
      const workDir = scratchDir();
      expect(await train(workDir, stopAt)).not.toEqual(whole);
      expect(await train(workDir)).toEqual(whole);
    }
  },
);
