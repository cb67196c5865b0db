import { runScript } from '@pkg/harness';
import { useBackend, withSeed } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { assertClose, plain, spread } from './layer-sweep.js';
import { testTraining } from './layer-training.js';

const { layers: L } = tf;
const WINDOW = { filters: 2, kernelSize: 2 };
const FIRST = { dataFormat: 'channelsFirst' };
const values = (shape, salt = 0) => tf.tensor(spread(tf.util.sizeFromShape(shape), salt), shape);

// These are made before the corrections.
const early = {
  dilated: L.depthwiseConv2d({ name: 'early', kernelSize: 2, dilationRate: 2 }),
  softmax: L.softmax({ name: 'early' }),
  causal: tf.sequential({
    layers: [
      L.conv1d({
        inputShape: [3, 1],
        filters: 1,
        kernelSize: 2,
        padding: 'causal',
        kernelInitializer: 'ones',
      }),
    ],
  }),
};
const use = (backend) => useBackend(backend, { log: () => {} });

describe.each(['tensorflow', 'wasm'])('in a run on %s', (backend) => {
  beforeAll(() => use(backend));
  testTraining();
});

describe('a layer', () => {
  beforeAll(() => use('wasm'));

  test.each([
    ['depthwiseConv2d', { kernelSize: 2, dilationRate: 2 }, 'dilationRate'],
    ['conv2dTranspose', { ...WINDOW, dilationRate: [1, 2] }, 'dilationRate'],
    ['conv3dTranspose', { ...WINDOW, dilationRate: 2 }, 'dilationRate'],
    ['conv2dTranspose', { ...WINDOW, outputPadding: 1 }, 'outputPadding'],
    ['conv1d', { ...WINDOW, ...FIRST }, 'channelsFirst'],
    ['conv2d', { ...WINDOW, groups: 2 }, 'groups'],
    ['depthwiseConv2d', { kernelSize: 2, padding: 'causal' }, 'causal'],
    ['maxPooling1d', { padding: 'causal' }, 'causal'],
    ['averagePooling1d', FIRST, 'dataFormat'],
    ['globalMaxPooling2d', { keepdims: true }, 'keepdims'],
    ['prelu', { sharedAxes: [-1] }, 'sharedAxes'],
    ['reLU', { negativeSlope: 0.1 }, 'negativeSlope'],
    ['resizing', { height: 2, width: 2, cropToAspectRatio: true }, 'cropToAspectRatio'],
    ['dropout', { rate: 1 }, 'rate'],
    ['gaussianNoise', { stddev: 1, seed: 1 }, 'seed'],
    ['lstmCell', { units: 1, recurrentDropout: 1 }, 'recurrentDropout'],
    ['dense', { units: 1, activityRegularizer: 'l1l2' }, 'activityRegularizer'],
    ['lstm', { units: 1, activityRegularizer: 'l1l2' }, 'activityRegularizer'],
    ['layerNormalization', { gammaConstraint: 'nonNeg' }, 'gammaConstraint'],
  ])('%s with %j is refused', (kind, options, word) => {
    const message = expect.stringMatching(new RegExp(`^mine: .*${word}.*\\. [A-Z]`));
    expect(() => L[kind]({ ...options, name: 'mine' })).toThrow(
      expect.objectContaining({ code: 'ERR_UNSUPPORTED', message }),
    );
  });

  test('in a saved model costs a warning, and is ignored as it was', async () => {
    const layer = L.depthwiseConv2d({
      inputShape: [3, 3, 1],
      kernelSize: 2,
      depthwiseInitializer: 'ones',
    });
    const json = tf.sequential({ layers: [layer] }).toJSON(null, false);
    json.config.layers[0].config.dilation_rate = [2, 2];
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const loaded = await tf.models.modelFromJSON(json);
    expect(warn).toHaveBeenCalledWith(expect.stringContaining('dilationRate'), expect.anything());
    warn.mockRestore();
    expect(plain(loaded.predict(tf.ones([1, 3, 3, 1]))).values).toEqual([4, 4, 4, 4]);
  });

  test('that was made before the corrections is corrected or refused when it runs', () => {
    expect(plain(early.causal.predict(tf.tensor([1, 2, 4], [1, 3, 1]))).values).toEqual([1, 3, 6]);
    expect(() => early.dilated.apply(tf.ones([1, 3, 3, 1]))).toThrow(/^early: .*dilationRate/);
    expect(() => early.softmax.apply(tf.ones([1, 3, 2]))).toThrow(/^early: .*axis: -1/);
  });

  test('whose bias stock would add along the rows is refused', () => {
    const layer = L.separableConv2d({ ...WINDOW, ...FIRST });
    expect(() => layer.apply(tf.ones([1, 1, 3, 3]))).toThrow(/along the rows/);
  });

  test('whose method a user has replaced is left alone', async () => {
    const { stdout, stderr } = await runScript(`
      import * as tf from '@tensorflow/tfjs';
      import { useBackend } from '@pkg/trainer';
      const prototype = Object.getPrototypeOf(tf.layers.batchNormalization());
      const mine = (prototype.call = (anyInputs) => anyInputs);
      await useBackend('wasm', { log() {} });
      console.log(prototype.call === mine);`);
    expect(stdout, stderr).toBe('true\n');
  });

  test('whose slopes stock WASM would misplace warns', () => {
    const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
    const counts = [
      [1, 2],
      [2, 3],
    ].map((sharedAxes) => {
      L.prelu({ sharedAxes }).apply(tf.ones([1, 2, 2, 2]));
      return warn.mock.calls.length;
    });
    warn.mockRestore();
    expect(counts).toEqual([0, 1]);
  });

  test('gets the initializers that it was given', () => {
    const kernelsOf = (layer) => {
      layer.apply(tf.ones([1, 2, 2, 1]));
      return layer.getWeights().map((weight) => weight.mean().dataSync()[0]);
    };
    expect(
      kernelsOf(
        L.separableConv2d({
          ...WINDOW,
          depthwiseInitializer: 'zeros',
          pointwiseInitializer: 'ones',
        }),
      ),
    ).toEqual([0, 1, 0]);
    expect(kernelsOf(L.depthwiseConv2d({ kernelSize: 2, kernelInitializer: 'ones' }))).toEqual([
      1, 0,
    ]);
    const given = L.dense({ units: 1, weights: [tf.tensor([[7]]), tf.tensor([8])] });
    expect(kernelsOf(L.timeDistributed({ layer: given }))).toEqual([7, 8]);
    expect(
      tf.initializers.randomUniform({ minval: 0, maxval: 0.01 }).apply([99]).min().dataSync()[0],
    ).toBeGreaterThanOrEqual(0);
    expect(plain(tf.initializers.randomNormal({ mean: 2, stddev: 0 }).apply([2])).values).toEqual([
      2, 2,
    ]);
  });

  test.each([[[5, 3]], [[2, 3, 7]], [[10, 10]]])(
    'gets the Q of a QR decomposition as its orthogonal %j',
    (shape) => {
      const [rows, columns] = [tf.util.sizeFromShape(shape.slice(0, -1)), shape.at(-1)];
      const count = Math.min(rows, columns);
      const [q, r] = tf.linalg.qr(
        tf.randomNormal([Math.max(rows, columns), count], 0, 1, 'float32', 4),
      );
      const tall = q.mul(r.mul(tf.eye(count)).sum(0).sign()).mul(2);
      const got = tf.initializers.orthogonal({ seed: 4, gain: 2 }).apply(shape);
      assertClose([plain(got)], [plain((rows < columns ? tall.transpose() : tall).reshape(shape))]);
    },
  );

  test.each(['randomNormal', 'truncatedNormal', 'glorotNormal', 'heUniform', 'orthogonal'])(
    'gets the same weights from %s for a seed of 0',
    (kind) => {
      const draw = (seed) => tf.initializers[kind]({ seed }).apply([3, 3]).arraySync();
      expect(draw(0)).toEqual(draw(0));
      expect(draw(0)).not.toEqual(draw(1));
    },
  );

  test.each([
    ['predict', (model, x) => model.predict(x)],
    ['apply', (model, x) => model.apply(x)],
    ['execute', (model, x) => model.execute(x, model.outputs[0].name)],
    ['evaluate', (model, x) => model.evaluate(x, tf.zerosLike(x))],
  ])('may take a tensor twice that is used again, in %s', (_, use) => {
    const inputs = tf.input({ shape: [1] });
    const hidden = L.reLU().apply(inputs);
    const outputs = L.add().apply([L.multiply().apply([hidden, hidden]), hidden]);
    const model = tf.model({ inputs, outputs });
    model.compile({ optimizer: 'sgd', loss: 'meanAbsoluteError' });
    expect([...use(model, tf.tensor([[3]])).dataSync()]).toEqual([12]);
  });

  test.each(['bidirectional', 'timeDistributed'])(
    'in %s with trainable: false is frozen',
    (kind) => {
      const wrapper = L[kind]({ layer: L.gru({ units: 1 }), trainable: false });
      wrapper.apply(tf.ones(kind === 'bidirectional' ? [1, 2, 1] : [1, 2, 2, 1]));
      expect(wrapper.trainableWeights).toEqual([]);
    },
  );

  test('of stacked cells takes its own weights back', () => {
    const cells = L.stackedRNNCells({ cells: [L.gruCell({ units: 2 }), L.lstmCell({ units: 1 })] });
    cells.build([1, 2]);
    const weights = cells.getWeights().map(({ shape }, index) => values(shape, index));
    cells.setWeights([...weights]);
    expect(cells.getWeights().map(plain)).toEqual(weights.map(plain));
  });
});

describe('noise', () => {
  beforeAll(() => use('wasm'));

  test('alphaDropout keeps a mean of 0 and a variance of 1', () => {
    const x = tf.randomNormal([200, 200], 0, 1, 'float32', 1);
    const y = withSeed(1, () => L.alphaDropout({ rate: 0.3 }).apply(x, { training: true }));
    const { mean, variance } = tf.moments(y);
    expect(mean.dataSync()[0]).toBeCloseTo(0, 1);
    expect(variance.dataSync()[0]).toBeCloseTo(1, 1);
  });

  test('dropout with a seed gives the same series of different masks', () => {
    const series = (layer) =>
      [1, 2].map(() => plain(layer.apply(tf.ones([1, 4, 30]), { training: true })));
    const [a, b] = [1, 2].map(() => series(L.spatialDropout1d({ rate: 0.5, seed: 1 })));
    expect(a).toEqual(b);
    expect(a[0]).not.toEqual(a[1]);
  });

  test('a cell draws new masks on each call, and none in prediction', () => {
    const x = values([4, 3, 5]);
    const cell = L.simpleRNNCell({ units: 2, dropout: 0.5 });
    const layer = L.rnn({ cell: [cell] });
    const ways = [
      (options) => layer.apply(x, options),
      (options) => cell.apply([x.sum(1), tf.ones([4, 2])], options)[0],
    ];
    for (const call of ways) {
      const [before, first, second, after] = withSeed(1, () =>
        [false, true, true, false].map((training) => plain(call({ training }))),
      );
      expect(after).toEqual(before);
      expect(second).not.toEqual(first);
    }
  });

  test("a GRU's recurrent dropout masks only what its gates see", () => {
    const x = values([2, 4, 3]);
    const dropped = L.gru({
      units: 3,
      dropout: 0.5,
      recurrentDropout: 0.5,
      dropoutFunc: (ones) => ones.mul(2),
    });
    const got = dropped.apply(x, { training: true });
    const weights = dropped
      .getWeights()
      .map((weight) => (weight.rank === 2 ? weight.mul(2) : weight));
    assertClose([plain(got)], [plain(L.gru({ units: 3, weights }).apply(x))]);
  });

  test('randomWidth rests in validation, and is refused in a model', () => {
    const layer = L.randomWidth({ factor: [1, 1] });
    const widths = [true, false].map(
      (training) => layer.apply(tf.ones([1, 2, 3, 1]), { training }).shape[2],
    );
    expect(widths).toEqual([6, 3]);
    expect(() => layer.apply(tf.input({ shape: [2, 3, 1] }))).toThrow(/part of a model/);
  });
});

describe('a mask', () => {
  test('that would be ignored is refused by fit too', async () => {
    const model = tf.sequential({ layers: [embed(), L.globalAveragePooling1d()] });
    model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
    await expect(model.fit(tf.ones([1, 4]), tf.ones([1, 2]), { verbose: 0 })).rejects.toThrow(
      /average the padding/,
    );
  });

  beforeAll(() => use('wasm'));
  const embed = (maskZero = true) =>
    L.embedding({ inputDim: 3, outputDim: 2, maskZero, inputLength: 4 });
  const lstm = () => L.lstm({ units: 2 });
  const chain = (x, ...layers) => layers.reduce((value, layer) => layer.apply(value), x);
  const run = (connect, options) => {
    const input = tf.input({ shape: [4] });
    return tf
      .model({ inputs: input, outputs: connect(input) })
      .apply(tf.tensor([[1, 2, 0, 0]]), options);
  };

  test.each([
    [
      'is averaged over',
      (x) => chain(x, embed(), L.globalAveragePooling1d()),
      /average the padding/,
    ],
    [
      'reaches another branch',
      (x) => [chain(x, embed(), lstm()), chain(x, embed(false), lstm())],
      /another sequence/,
    ],
    ['outlives a pool', (x) => chain(x, embed(), L.maxPooling1d({}), lstm()), /another sequence/],
    [
      'stays in an inner model',
      (x) => chain(x, tf.sequential({ layers: [embed()] }), lstm()),
      /lose the mask/,
    ],
    [
      'comes second into add',
      (x) => chain([embed(false).apply(x), embed().apply(x)], L.add(), lstm()),
      /lose the mask/,
    ],
    [
      'fits the classes by chance',
      (x) => chain(x, embed(), L.lstm({ units: 4 }), L.softmax()),
      /to the classes/,
    ],
    [
      'passes add into as many units as steps',
      (x) => chain([embed().apply(x), embed().apply(x)], L.add(), L.lstm({ units: 4 })),
      /to the units/,
    ],
  ])('that %s is refused', (_, connect, message) => {
    expect(() => run(connect)).toThrow(message);
  });

  test("is not left in the caller's options", () => {
    const options = { training: true };
    run((x) => chain(x, embed(), L.conv1d({ ...WINDOW, padding: 'same' }), lstm()), options);
    expect(options).toEqual({ training: true });
  });
});
