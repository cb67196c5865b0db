import { hasConda } from '@pkg/harness';
import { useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { CASES } from './layer-cases.js';
import { inStock, inTorch } from './layer-references.js';
import {
  assertClose,
  assertSlopes,
  build,
  differentiate,
  forwardOf,
  plain,
} from './layer-sweep.js';

const named = (cases) => cases.map((each) => [each.name, each]);
const use = (backend) => useBackend(backend, { log: () => {} });
const warnings = [];
vi.spyOn(process, 'emitWarning').mockImplementation((text) => warnings.push(text));

const LOSSES = {
  meanSquaredError: 'F.mse_loss(x, y)',
  meanAbsoluteError: 'F.l1_loss(x, y)',
  meanAbsolutePercentageError: '100 * ((x - y) / y).abs().mean()',
  meanSquaredLogarithmicError: 'F.mse_loss(x.log1p(), y.log1p())',
  hinge: '(1 - x * y).relu().mean()',
  squaredHinge: '(1 - x * y).relu().square().mean()',
  categoricalHinge: '(1 + ((1 - y) * x).amax(-1) - (x * y).sum(-1)).relu().mean()',
  logcosh: '(x - y).cosh().log().mean()',
  categoricalCrossentropy: 'F.cross_entropy(x.log(), y)',
  sparseCategoricalCrossentropy: 'F.cross_entropy(x.log(), y[:, 0].long())',
  binaryCrossentropy: 'F.binary_cross_entropy(x, y)',
  kullbackLeiblerDivergence: 'F.kl_div(x.log(), y, reduction="batchmean")',
  poisson: 'F.poisson_nll_loss(x, y, log_input=False)',
  cosineProximity: '-F.cosine_similarity(x, y).mean()',
};

/** A named loss of some predictions, as `compile` finds it. */
function lossOf(loss) {
  const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [1], units: 3 })] });
  model.compile({ optimizer: 'sgd', loss });
  const x = tf.variable(
    tf.tensor([
      [0.2, 0.5, 0.4],
      [0.7, 0.15, 0.3],
    ]),
  );
  const y = tf.tensor(
    loss.startsWith('sparse')
      ? [[2], [0]]
      : [
          [0.1, 0.3, 0.6],
          [0.5, 0.4, 0.1],
        ],
  );
  return {
    variables: [x],
    inputs: [x, y],
    forward: () => [model.model.lossFunctions[0](y, x).mean()],
  };
}

test('the cases use every layer of TensorFlow.js', async () => {
  await use('wasm');
  const { classNameMap } = tf.serialization.SerializationMap.getMap();
  const saved = CASES.map((each) => build(each).model.toJSON()).join();
  const missing = Object.keys(classNameMap).filter(
    (name) =>
      classNameMap[name][0].prototype instanceof tf.layers.Layer && !saved.includes(`"${name}"`),
  );
  // The cell is saved as part of ConvLSTM2D, Functional is Keras's Model, and RandomWidth is refused.
  expect(missing.sort()).toEqual(['ConvLSTM2DCell', 'Functional', 'RandomWidth']);
});

/** What the first backend gave, for the second to agree with. */
const firstResults = new Map();

describe.each(['wasm', 'tensorflow'])('on %s', (backend) => {
  beforeAll(() => use(backend));

  test.each(named(CASES))('%s has the right gradients', (_, each) => {
    const built = build(each);
    const subject = forwardOf(each, built);
    const { outputs, gradients } = differentiate(subject);
    const declared = built.model.outputs.map(({ shape }) => shape.slice(1));
    // A reshape with a free size does not declare that size.
    if (!declared.flat().includes(null))
      expect(outputs.map(({ shape }) => shape.slice(1))).toEqual(declared);
    assertSlopes(subject, gradients);
    // Each backend draws its own random numbers.
    if (each.isRandom) return;
    if (firstResults.has(each)) assertClose([...outputs, ...gradients], firstResults.get(each));
    else firstResults.set(each, [...outputs, ...gradients]);
  });

  test.each(Object.keys(LOSSES))('the loss %s has the right gradient', (loss) => {
    const subject = lossOf(loss);
    assertSlopes(subject, differentiate(subject).gradients);
  });
});

describe('a saved model', () => {
  const cases = CASES.filter(({ training, isRandom }) => !training || isRandom);
  const saved = new Map();
  const predict = (model, xs) => [model.predict(xs)].flat().map(plain);

  beforeAll(async () => {
    await use('wasm');
    const jobs = [];
    for (const each of cases) {
      const { model, xs } = build(each);
      const stored = await model.save(tf.io.withSaveHandler(async (artifacts) => artifacts));
      const artifacts = {
        ...stored,
        modelTopology: JSON.parse(JSON.stringify(stored.modelTopology)),
      };
      saved.set(each, { model, xs, artifacts });
      const weightData = [...new Uint8Array(artifacts.weightData)];
      jobs.push({ artifacts: { ...artifacts, weightData }, inputs: xs.map(plain) });
    }
    for (const [index, stock] of (await inStock(jobs)).entries())
      saved.get(cases[index]).stock = stock;
  });

  test.each(named(cases))('of %s loads, and stock agrees or was warned of', async (_, each) => {
    const { model, xs, artifacts, stock } = saved.get(each);
    const predicted = predict(model, xs);
    const loaded = await tf.loadLayersModel(tf.io.fromMemory(artifacts));
    assertClose(predict(loaded, xs), predicted);
    // Loading renames stacked cells, and gives an embedding its default dtype.
    const settings = (key, value) => (key === 'name' || key === 'dtype' ? undefined : value);
    const configs = (of) => JSON.parse(of.toJSON(), settings).config.layers;
    expect(configs(loaded)).toEqual(configs(model));
    if (each.notOnStock) {
      expect(stock).toHaveProperty('error');
      expect(warnings.filter((text) => text.includes(each.notOnStock))).toHaveLength(1);
    } else if (each.wrongOnStock) {
      expect(() => assertClose(stock, predicted)).toThrow(/element/);
      expect(warnings.filter((text) => /batch.*predict wrongly/.test(text))).toHaveLength(1);
    } else {
      expect(stock.error).toBeUndefined();
      assertClose(stock, predicted);
    }
  });
});

describe.runIf(hasConda())('PyTorch agrees with', () => {
  const jobs = new Map();
  const cases = CASES.filter(({ torch }) => torch);

  beforeAll(async () => {
    await use('wasm');
    for (const each of cases) {
      const built = build(each);
      const [inputs, weights] = [built.xs, built.model.getWeights()].map((list) => list.map(plain));
      jobs.set(each.name, { torch: each.torch, inputs, weights, ...forwardOf(each, built) });
    }
    for (const [loss, torch] of Object.entries(LOSSES)) {
      const { inputs, forward } = lossOf(loss);
      jobs.set(loss, { torch, inputs: inputs.map(plain), forward });
    }
    const results = await inTorch([...jobs.values()]);
    for (const job of jobs.values()) job.wanted = results.shift();
  });

  test.each([...cases.map(({ name }) => name), ...Object.keys(LOSSES)])('%s', (name) => {
    const { forward, wanted } = jobs.get(name);
    assertClose([plain(forward()[0])], [wanted]);
  });
});
