// What finite differences cannot check: seeds, types, refusals, and when the corrections apply.
import { hasConda, runScript, scratchDir } from '@pkg/harness';
import { Runner, useBackend, withSeed } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { beforeAll, describe, expect, test } from 'vitest';
import { assertClose } from './layer-sweep.js';

const close = (values) => values.map((value) => expect.closeTo(value, 4));
const slopes = (f, at) => [...tf.grad(f)(tf.tensor(at)).dataSync()];

describe.each(['cpu', 'wasm', ...(hasConda() ? ['tensorflow'] : [])])('on %s', (backend) => {
  beforeAll(() => useBackend(backend, { log() {} }));

  test('multinomial follows the seed, draws each row anew, and keeps to the probabilities', () => {
    const logits = tf.log(tf.tile([[0.1, 0, 0.9]], [2, 1]));
    const draw = (seed) => withSeed(seed, () => tf.multinomial(logits, 5000).arraySync());
    const [first, second] = draw(1);
    expect(draw(1)).toEqual([first, second]);
    expect(draw(2)[0]).not.toEqual(first);
    expect(second).not.toEqual(first);
    expect(first).not.toContain(1);
    expect(first.filter((drawn) => drawn === 0).length / 5000).toBeCloseTo(0.1, 1);
  });

  test('the cross-entropies have their slope where a logit is exactly 0', () => {
    expect(slopes((x) => tf.losses.sigmoidCrossEntropy([1, 0], x), [0, 0])).toEqual(
      close([-0.25, 0.25]),
    );
    expect(
      slopes((x) => tf.metrics.binaryCrossentropy(tf.tensor([1, 0]), x.sigmoid()), [0, 0]),
    ).toEqual(close([-0.25, 0.25]));
  });

  test('a ReLU layer with a maxValue has its slopes at and beside the bends', () => {
    const layer = tf.layers.reLU({ maxValue: 6 });
    expect(slopes((x) => layer.apply(x), [-1, 0, 1e-20, 6, 7, Infinity])).toEqual([
      0, 0, 1, 1, 0, 0,
    ]);
  });

  test('cumprod has its gradient where there are zeros', () => {
    expect(slopes((x) => tf.cumprod(x).sum(), [2, 0, 3, 0, 5])).toEqual(close([1, 8, 0, 0, 0]));
    expect(slopes((x) => tf.cumprod(x, 0, true, true).sum(), [2, 3, 0, 5])).toEqual(
      close([0, 0, 20, 1]),
    );
  });

  test('oneHot and stridedSlice keep their types', () => {
    expect(tf.oneHot([1], 2, 0.5, 0.25, 'float32').arraySync()).toEqual([[0.25, 0.5]]);
    const odd = tf.stridedSlice(tf.range(0, 6, 1, 'int32'), [1], [6], [2]);
    expect([odd.dtype, odd.arraySync()]).toEqual(['int32', [1, 3, 5]]);
  });

  test('integers and booleans are cast, clipped, reversed and chosen by their values', () => {
    const flags = tf.tensor([0.5, 256, 2, 0]).toBool();
    const whole = tf.range(-1, 3, 1, 'int32');
    expect(flags.toFloat().arraySync()).toEqual([1, 1, 1, 0]);
    expect(flags.reverse().arraySync()).toEqual([0, 1, 1, 1]);
    expect(tf.where(flags, flags.reverse(), flags).arraySync()).toEqual([0, 1, 1, 0]);
    expect(whole.clipByValue(0, 1).arraySync()).toEqual([0, 0, 1, 1]);
    expect(tf.where(flags, tf.fill([4], 0.5), whole).arraySync()).toEqual([0.5, 0.5, 0.5, 2]);
  });

  test('masks are combined, and integers are multiplied as matrices', () => {
    const [a, b] = [tf.tensor([true, true, false, false]), tf.tensor([true, false, true, false])];
    expect([a.mul(b), a.minimum(b), a.maximum(b)].map((each) => each.arraySync())).toEqual([
      [1, 0, 0, 0],
      [1, 0, 0, 0],
      [1, 1, 1, 0],
    ]);
    const whole = tf.range(1, 5, 1, 'int32').reshape([2, 2]);
    const product = whole.matMul(whole);
    expect([product.dtype, ...product.dataSync()]).toEqual(['int32', 7, 10, 15, 22]);
  });

  test("a GRU's resetAfter is refused with the way round", () => {
    for (const make of [tf.layers.gru, tf.layers.gruCell])
      expect(() => make({ units: 2, resetAfter: true })).toThrow(/resetAfter.*reset_after=False/);
  });

  test('a large embedding gets its gradient', () => {
    const words = tf.range(0, 2000, 1, 'int32').floorDiv(tf.scalar(2, 'int32'));
    const dx = tf.grad((table) => table.gather(words))(tf.zeros([50_000, 32]));
    expect([dx.sum().arraySync(), dx.max().arraySync()]).toEqual([2000 * 32, 2]);
  });

  test('a weight that has no part in the loss gets no gradient, and one behind a mask gets zeros', () => {
    const [used, masked, unused] = [1, 2, 3].map((value) => tf.variable(tf.scalar(value)));
    const { grads } = tf.variableGrads(() => used.mul(masked.greater(0)), [used, masked, unused]);
    expect([used, masked, unused].map(({ name }) => grads[name]?.arraySync())).toEqual([
      1,
      0,
      undefined,
    ]);
  });

  test('an op with no gradient is refused by its name, and leaves nothing in memory', () => {
    const image = tf.ones([1, 2, 2, 1]);
    const before = tf.memory().numTensors;
    expect(() => tf.grad((x) => tf.image.rotateWithOffset(x.square(), 1).sum())(image)).toThrow(
      expect.objectContaining({
        code: 'ERR_NO_GRADIENT',
        message: expect.stringContaining('RotateWithOffset'),
      }),
    );
    expect(tf.memory().numTensors).toBe(before);
  });
});

test.each(['ij,jk->iz', 'ij,jk->ii'])(
  'einsum names the fault in the output of %s',
  async (equation) => {
    await useBackend('cpu', { log() {} });
    expect(() => tf.einsum(equation, tf.ones([2, 3]), tf.ones([3, 2]))).toThrow(
      `the output of '${equation}' may have only labels of its inputs`,
    );
  },
);

test.each(['abs', 'square', 'relu', 'step', 'exp', 'log1p', 'isNaN', 'isFinite'])(
  '%s of integers and booleans on WASM is as in plain JavaScript',
  async (op) => {
    const on = async (backend) => {
      await useBackend(backend, { log() {} });
      const whole = tf.tensor([-2, 0, 9], [3], 'int32');
      return [whole, whole.toBool()].flatMap((x) => x[op]().arraySync());
    };
    expect(await on('wasm')).toEqual((await on('cpu')).map((value) => expect.closeTo(value, 2)));
  },
);

test.each([
  [
    [40, 32],
    [32, 24],
  ],
  [
    [3, 2, 40, 32],
    [3, 2, 32, 24],
  ],
  [
    [3, 40, 32],
    [1, 1, 32, 24],
  ],
  [
    [40, 32],
    [3, 32, 24],
  ],
])('large products of %j and %j on WASM are as in plain JavaScript', async (...shapes) => {
  const on = async (backend) => {
    await useBackend(backend, { log() {} });
    const matrices = shapes.map((shape, seed) => tf.randomNormal(shape, 0, 1, 'float32', 1 + seed));
    const turned = (x) => x.reshape([...x.shape.slice(0, -2), ...x.shape.slice(-2).reverse()]);
    return [0, 1, 2, 3].map((turns) => {
      const flags = [turns % 2 === 1, turns > 1];
      const product = tf.matMul(...matrices.map((x, at) => (flags[at] ? turned(x) : x)), ...flags);
      return { shape: product.shape, values: [...product.dataSync()] };
    });
  };
  assertClose(await on('wasm'), await on('cpu'));
});

test.runIf(hasConda())('an accuracy leaves the native step compiled', async () => {
  await useBackend('tensorflow', { log() {} });
  const model = tf.sequential({
    layers: [tf.layers.dense({ inputShape: [3], units: 1, activation: 'sigmoid' })],
  });
  const warnings = [];
  const listen = {
    beforeRun: ({ logger }) => Object.assign(logger, { warn: (line) => warnings.push(line) }),
  };
  const { logBuffer } = await new Runner({
    model,
    optimizer: tf.train.adam(),
    loss({ x, y }) {
      const p = model.apply(x);
      return { loss: tf.losses.logLoss(y, p), accuracy: p.greater(-1).equal(y.toBool()).mean() };
    },
    maxIters: 5,
    workDir: scratchDir(),
    quiet: true,
    hooks: [listen],
  }).run({ train: [{ x: tf.ones([4, 3]), y: tf.tensor([[1], [1], [1], [0]]) }] });
  expect(warnings).toEqual([]);
  expect((await logBuffer.mean()).accuracy).toBe(0.75);
});

test("a Runner corrects a backend that the program chose itself, and keeps the program's own gradients", async () => {
  const { stdout, stderr } = await runScript(`
    import '@tensorflow/tfjs-backend-wasm';
    import { Runner } from '@pkg/trainer';
    import * as tf from '@tensorflow/tfjs';

    await tf.setBackend('wasm');
    tf.registerGradient({ kernelName: 'Relu', gradFunc: (dy) => ({ x: () => dy.mul(2) }) });
    const image = tf.variable(tf.tensor([-4, -3, -1, -2], [1, 2, 2, 1]));
    await new Runner({
      variables: [image],
      optimizer: tf.train.sgd(1),
      loss: () => ({ loss: tf.maxPool(image, 2, 2, 'valid').relu().sum() }),
      maxIters: 1,
      workDir: ${JSON.stringify(scratchDir())},
      quiet: true,
    }).run({ train: [{}] });
    console.log(image.dataSync().join());
  `);
  expect(stdout.trim(), stderr).toBe('-4,-3,-3,-2');
});
