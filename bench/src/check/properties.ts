// What must hold on XLA, and has no other backend to be compared with. Each check throws if it fails.
import assert from 'node:assert/strict';
import { CheckpointHook, type Hook, type RunnerOptions, withSeed } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { newWorkDir } from '../work-dir.js';
import { network, shortRun } from './short-run.js';

const { layers } = tf;
const DRAWS = 200_000;

function noisyModel(): tf.Sequential {
  return withSeed(1, () =>
    network(
      layers.dropout({ rate: 0.3 }),
      layers.gaussianNoise({ stddev: 0.1 }),
      layers.reshape({ targetShape: [3, 2] }),
      layers.conv1d({ filters: 4, kernelSize: 2, padding: 'same' }),
      layers.batchNormalization(),
      layers.lstm({ units: 3, dropout: 0.2, recurrentDropout: 0.2 }),
      layers.alphaDropout({ rate: 0.1 }),
    ),
  );
}

async function numbersOf(tensors: tf.Tensor[]): Promise<number[]> {
  return (await Promise.all(tensors.map((tensor) => tensor.data()))).flatMap((values) => [
    ...values,
  ]);
}

async function train(options: Partial<RunnerOptions>, model = noisyModel()): Promise<number[]> {
  return numbersOf(await shortRun(model, options));
}

function largestDifference(a: number[], b: number[]): number {
  assert.equal(a.length, b.length);
  return Math.max(...a.map((value, index) => Math.abs(value - b[index])));
}

function assertNear(what: string, actual: number, expected: number, tolerance: number): void {
  assert.ok(Math.abs(actual - expected) <= tolerance, `${what} is ${actual}, not ${expected}`);
}

/** Draws under a gradient, which counts as a step, so the draws are the device's. */
async function drawInStep(draw: () => tf.Tensor): Promise<number[]> {
  let drawn = tf.scalar(0) as tf.Tensor;
  const keepDraws = (x: tf.Tensor): tf.Tensor => {
    drawn = tf.keep(withSeed(1, draw));
    return tf.square(x);
  };
  tf.grad(keepDraws)(tf.scalar(1));
  return numbersOf([drawn]);
}

async function assertMoments(draw: () => tf.Tensor, mean: number, std: number): Promise<number[]> {
  const values = await drawInStep(draw);
  const average = (of: (value: number, index: number) => number): number =>
    values.reduce((sum, value, index) => sum + of(value, index), 0) / values.length;
  assertNear(
    'the mean',
    average((value) => value),
    mean,
    std / 100,
  );
  assertNear('the deviation', Math.sqrt(average((value) => (value - mean) ** 2)), std, std / 100);
  const covariance = average(
    (value, index) => (value - mean) * ((values.at(index - 1) as number) - mean),
  );
  assertNear('the correlation of neighbours', covariance / std ** 2, 0, 0.01);
  return values;
}

/** These need `useBackend('xla', { deterministic: true, tf32: false })`. */
export const PROPERTIES: Record<string, (device: 'gpu' | 'cpu') => Promise<void>> = {
  async 'a reused step draws what a plain one does, from the seed of the run'() {
    const reused = await train({});
    assertNear(
      'the difference from plain steps',
      largestDifference(reused, await train({ compile: false })),
      0,
      1e-4,
    );
    assert.ok(largestDifference(reused, await train({ seed: 2 })) > 0.01, 'the seed has no effect');
  },

  async 'each step draws anew'() {
    const model = network();
    const dropout = layers.dropout({ rate: 0.5 });
    const masks: tf.Tensor[] = [];
    await shortRun(model, {
      loss({ x }) {
        masks.push(tf.keep(dropout.apply(tf.ones([64]), { training: true }) as tf.Tensor));
        return { loss: tf.mean(model.apply(x) as tf.Tensor) };
      },
    });
    const texts = await Promise.all(masks.map(async (mask) => (await mask.data()).join()));
    assert.equal(new Set(texts).size, 10);
  },

  async 'a resumed run has the bits of one that never stopped'() {
    const options = (): Partial<RunnerOptions> => ({ optimizer: tf.train.adam(0.02), clipNorm: 1 });
    const [whole, resumed] = [noisyModel(), noisyModel()];
    await shortRun(whole, options());
    const place = { workDir: newWorkDir(), resume: true };
    const pause: Hook = { afterTrainIter: ({ iter, stop }) => iter === 4 && stop() };
    await shortRun(noisyModel(), { ...options(), ...place, hooks: [pause, new CheckpointHook()] });
    const rest = await shortRun(resumed, { ...options(), ...place });
    assert.equal(rest.length - resumed.weights.length, 6, 'the run did not go on from iteration 4');
    assert.deepEqual(await numbersOf(resumed.getWeights()), await numbersOf(whole.getWeights()));
  },

  async 'bf16 stays near float32, and its weights keep all their bits'() {
    const model = noisyModel();
    const difference = largestDifference(
      await train({ precision: 'bf16' }, model),
      await train({}),
    );
    assert.ok(difference > 1e-5 && difference < 0.05, `they differ by ${difference}`);
    const bits = new Uint32Array(Float32Array.from(await numbersOf(model.getWeights())).buffer);
    assert.ok(bits.filter((word) => word % 2 ** 16 !== 0).length > 0.9 * bits.length);
  },

  async 'bf16 keeps the loss of a saturated sigmoid finite'() {
    const model = network();
    const values = await shortRun(model, {
      precision: 'bf16',
      loss({ x }) {
        const sure = tf.sigmoid(tf.add(model.apply(x) as tf.Tensor, 9));
        return { loss: tf.mean(tf.metrics.binaryCrossentropy(tf.onesLike(sure), sure)) };
      },
    });
    assert.ok((await numbersOf(values)).every(Number.isFinite));
  },

  async 'NaN passes through clips and maxima'() {
    const x = tf.variable(tf.fill([5000], NaN));
    const results = [x.clipByValue(-1, 1), x.relu(), x.relu6(), x.max(), x.minimum(0)];
    assert.ok((await numbersOf(results)).every(Number.isNaN));
  },

  async 'a read gives the values of its moment, though later work frees or overwrites them'() {
    const size = 2 ** 20;
    const counter = tf.variable(tf.zeros([size]));
    const readings = Array.from({ length: 20 }, () => {
      tf.tidy(() => counter.assign(counter.add(1)));
      const twice = counter.mul(2);
      const both = Promise.all([counter.data(), twice.data()]);
      twice.dispose();
      return both;
    });
    for (const [index, [once, twice]] of (await Promise.all(readings)).entries()) {
      assert.ok(once.every((value) => value === index + 1));
      assert.ok(twice.every((value) => value === 2 * (index + 1)));
    }
  },

  async 'uniform draws have their range and moments'() {
    const values = await assertMoments(
      () => tf.randomUniform([DRAWS], -1, 3),
      1,
      4 / Math.sqrt(12),
    );
    assert.ok(values.every((value) => value >= -1 && value < 3));
    const integers = await drawInStep(() => tf.randomUniformInt([DRAWS], 2, 5));
    assert.deepEqual([...new Set(integers)].sort(), [2, 3, 4]);
  },

  async 'normal draws have their moments and tails'() {
    const values = await assertMoments(() => tf.randomNormal([DRAWS], 2, 3), 2, 3);
    const beyondThree = values.filter((value) => Math.abs(value - 2) > 9).length / DRAWS;
    assertNear('the share beyond three deviations', beyondThree, 0.0027, 0.0005);
    const truncated = await assertMoments(() => tf.truncatedNormal([DRAWS]), 0, 0.8796);
    assert.ok(truncated.every((value) => Math.abs(value) <= 2));
  },

  async 'multinomial draws follow their probabilities'() {
    const probabilities = [0.1, 0, 0.6, 0.3];
    const values = await drawInStep(() =>
      tf.multinomial(tf.log(probabilities) as tf.Tensor1D, DRAWS),
    );
    probabilities.forEach((probability, index) => {
      const share = values.filter((value) => value === index).length / DRAWS;
      assertNear(`the share of class ${index}`, share, probability, probability / 50);
    });
  },

  async 'running out of memory is a clear error, after which the backend works on'(device) {
    // A card refuses 4 TB. An operating system may promise that much, but never 256 TB.
    const row = tf.variable(tf.randomUniform([device === 'gpu' ? 2 ** 20 : 2 ** 23]));
    const huge = tf.tidy(() => tf.add(row.reshape([-1, 1]), row));
    await assert.rejects(huge.slice([0, 0], [1, 1]).data(), { code: 'ERR_OUT_OF_MEMORY' });
    assert.deepEqual(await numbersOf([row.mul(0).sum()]), [0]);
  },
};
