import { CheckpointHook, CosineLrHook, EarlyStoppingHook, EmaHook, withSeed } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { classify, cnn, device, occurrences, pictures, train, watch } from './support';

afterEach(() => vi.restoreAllMocks());

const withConvolutions = ({ programs }) => programs.filter((text) => text.includes('convolution'));

/** The growth of a count during the last step of a run. */
async function inLastStep(count, options, data?) {
  const counts = [];
  const note = () => void counts.push(count());
  await train({ ...options, hooks: [{ beforeTrainIter: note, afterTrainIter: note }] }, data);
  return counts.at(-1) - counts.at(-2);
}

describe('compiling', () => {
  test.each([
    ['a plain run', () => ({})],
    [
      'a schedule, clipping and decay',
      () => ({ clipNorm: 1, weightDecay: 0.1, hooks: [new CosineLrHook({ warmupIters: 2 })] }),
    ],
    [
      'hooks that keep the weights',
      () => ({
        hooks: [new EmaHook(), new EarlyStoppingHook({ patience: 9 }), new CheckpointHook()],
      }),
    ],
    ['accumulation', () => ({ accumulate: 3 })],
    ['plain steps', () => ({ compile: false, optimizer: tf.train.momentum(0.1, 0.9) })],
    ['dropout', () => ({ model: cnn(tf.layers.dropout({ rate: 0.2 })) })],
  ])('the model compiles once with %s', async (_, options) => {
    expect(withConvolutions(await watch(() => train(options())))).toHaveLength(1);
  });

  test('a short last batch and validation add one program for each shape', async () => {
    const data = { train: pictures(28), val: pictures(16) };
    expect(withConvolutions(await watch(() => train({}, data)))).toHaveLength(3);
  });

  test('a setting on a schedule soon stops costing compiles', async () => {
    const dropout = tf.layers.dropout({ rate: 0.1 });
    const schedule = {
      beforeTrainIter: ({ iter }) => Object.assign(dropout, { rate: 0.1 + iter / 100 }),
    };
    const work = await watch(() => train({ model: cnn(dropout), maxIters: 40, hooks: [schedule] }));
    expect(withConvolutions(work).length).toBeLessThan(10);
  });

  test('the program has the forward pass once, and updates weights and slots in place', async () => {
    const model = cnn();
    const [text] = withConvolutions(await watch(() => train({ model })));
    // Each convolution, and its two gradients. XLA drops the gradient of the pictures.
    expect(occurrences(text, '"stablehlo.convolution"')).toBeLessThanOrEqual(6);
    const adamPowers = 2;
    expect(occurrences(text, 'jax.buffer_donor')).toBe(
      model.weights.length + 2 * model.trainableWeights.length + adamPowers,
    );
  });

  test('bf16 keeps activations narrow between ops, and gives only float32', async () => {
    const [text] = withConvolutions(await watch(() => train({ precision: 'BF16' })));
    const products = text.split('\n').filter((line) => /convolution|dot_general/.test(line));
    expect(products.filter((line) => line.includes('xf32>'))).toEqual([]);
    expect(text.split('\n')[0]).not.toContain('bf16');
    // Rounding before the ReLU is what lets the activation be stored in half the bytes.
    const [, normalised] = /(%\w+) = "stablehlo.convert"\(%\w+\) : \(tensor<8x22x22x4xf32>\)/.exec(
      text,
    );
    expect(text).toContain(`"stablehlo.convert"(${normalised})`);
  });

  test('shapes that keep changing get one warning, and old programs are unloaded', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const unload = vi.spyOn(device, 'unload');
    const w = tf.variable(tf.scalar(1));
    const batches = function* () {
      for (let length = 1; length <= 80; length++) yield { x: tf.range(0, length) };
    };
    const loss = ({ x }) => ({ loss: x.mul(w).square().mean() });
    const { programs } = await watch(() =>
      train({ variables: [w], loss, maxIters: 80 }, { train: batches }),
    );
    expect(warn.mock.calls).toEqual([
      [expect.stringContaining('Pad batches to a few fixed sizes')],
    ]);
    expect(programs.length - unload.mock.calls.length).toBeLessThanOrEqual(64);
  });
});

describe('a known step', () => {
  const lstm = (length) =>
    tf.sequential({
      layers: [
        tf.layers.reshape({ inputShape: [24, 24, 1], targetShape: [length, 576 / length] }),
        tf.layers.lstm({ units: 2, dropout: 0.1 }),
        tf.layers.dense({ units: 3 }),
      ],
    });

  test("calls only the kernels of the user's own code, whatever the size of the model", async () => {
    const runKernel = vi.spyOn(tf.engine(), 'runKernel');
    const kernels = (options) =>
      inLastStep(() => runKernel.mock.calls.length, { maxIters: 3, clipNorm: 1, ...options });
    const reused = await kernels({ model: lstm(2) });
    expect(reused).toBeLessThan(50);
    expect(await kernels({ model: lstm(6) })).toBe(reused);
    expect(await kernels({ model: lstm(2), compile: false })).toBeGreaterThan(10 * reused);
  });

  test('uploads nothing for dropout, draws, ones and the gradients of reductions', async () => {
    const model = cnn(tf.layers.dropout({ rate: 0.2 }), tf.layers.gaussianNoise({ stddev: 1 }));
    const loss = ({ x, y }) => {
      const noisy = tf.dropout(x, 0.1).add(tf.randomNormal(x.shape)).add(tf.ones(x.shape));
      return classify(model, { x: noisy, y }, true);
    };
    for (const compile of [true, false]) {
      expect(await inLastStep(() => device.counts.uploads, { model, loss, compile })).toBe(0);
    }
  });

  test('leaves no tensor, value or buffer behind', async () => {
    const free = vi.spyOn(device, 'free');
    const launch = vi.spyOn(device, 'launch');
    const levels = [];
    const note = {
      async betweenIters({ iter, logBuffer }) {
        if (iter % 20 !== 0) return;
        await logBuffer.mean();
        const made =
          device.counts.uploads + launch.mock.calls.reduce((sum, call) => sum + call[3], 0);
        const { numTensors, numDataBuffers } = tf.memory();
        levels.push([
          numTensors,
          numDataBuffers,
          tf.backend().numDataIds(),
          made - free.mock.calls.length,
        ]);
      },
    };
    await train({ model: lstm(2), maxIters: 61, accumulate: 2, hooks: [new EmaHook(), note] });
    expect(levels).toHaveLength(3);
    expect(levels[2]).toEqual(levels[1]);
  });

  test('leaves weights that a hook has kept as they were', async () => {
    const model = cnn();
    const kept = {};
    const keep = {
      afterTrainIter({ iter }) {
        if (iter !== 3) return;
        kept.tensor = model.getWeights()[0].clone();
        kept.values = kept.tensor.dataSync();
      },
    };
    await train({ model, hooks: [keep] });
    expect(kept.tensor.dataSync()).toEqual(kept.values);
    expect(model.getWeights()[0].dataSync()).not.toEqual(kept.values);
  });
});

describe('trouble in a step', () => {
  test('a kernel that runs on the host is named once', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    const model = cnn();
    const loss = ({ x, y }) => classify(model, { x: tf.image.rotateWithOffset(x, 0.1), y }, true);
    await train({ model, loss });
    expect(warn.mock.calls).toEqual([
      [expect.stringMatching(/RotateWithOffset runs .* on the host/)],
    ]);
  });

  test.each([8, 5000])(
    'a token outside an embedding is an error in a batch of %i',
    async (size) => {
      const model = withSeed(1, () =>
        tf.sequential({
          layers: [tf.layers.embedding({ inputDim: 5, outputDim: 2, inputLength: 1 })],
        }),
      );
      const batches = [4, 4, 5].map((token) => ({
        x: tf.tensor(new Int32Array(size).fill(token), [size, 1]),
      }));
      const loss = ({ x }) => ({ loss: model.apply(x).mean() });
      vi.spyOn(console, 'warn').mockImplementation(() => {});
      await expect(train({ model, loss }, { train: batches })).rejects.toThrow(
        'the index 5, which is not in [0, 4]',
      );
    },
  );

  test('a bad index that the device computed gives NaN, which ends the run', async () => {
    const table = tf.variable(tf.ones([3]));
    const loss = ({ y }) => ({ loss: tf.gather(table, y.add(tf.scalar(1, 'int32'))).mean() });
    await expect(train({ variables: [table], loss })).rejects.toMatchObject({
      code: 'ERR_NOT_FINITE',
    });
  });

  test('a wrong shape is an error at the op, as on other backends', async () => {
    vi.spyOn(console, 'warn').mockImplementation(() => {});
    const model = cnn();
    const loss = ({ x, y }) => classify(model, { x: x.slice(0, [-1, 20]), y }, true);
    await expect(train({ model, loss })).rejects.toThrow('but got shape 8,160');
  });
});
