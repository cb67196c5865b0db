// Ops, predictions and `fit` outside a runner.
import { scratchDir } from '@pkg/harness';
import { useBackend, withSeed } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { afterEach, expect, test } from 'vitest';
import { cnn, device, watch } from './support';

const on = (backend, options = {}) => useBackend(backend, { log() {}, ...options });
afterEach(() => on('xla', { cacheDir: false }));

test('a little arithmetic on numbers from JavaScript needs no program', async () => {
  const work = await watch(() => expect(tf.tensor([1, 2, 3]).mul(2).sum().arraySync()).toBe(12));
  expect(work).toMatchObject({ programs: [], launches: 0, reads: 0 });
});

test('a loop that never reads runs in pieces, which share a program', async () => {
  const total = tf.tidy(() => tf.variable(tf.zeros([3])));
  const work = await watch(() => {
    for (let count = 0; count < 3000; count++) tf.tidy(() => total.assign(total.add(count % 2)));
    expect(total.arraySync()).toEqual([1500, 1500, 1500]);
  });
  expect(work.launches).toBeGreaterThan(10);
  expect(work.programs).toHaveLength(2);
});

test('fit and predict do not compile for each batch', async () => {
  const model = cnn(tf.layers.dropout({ rate: 0.1 }));
  model.compile({ optimizer: 'adam', loss: 'meanSquaredError' });
  const [x, y] = withSeed(1, () => [tf.randomUniform([240, 24, 24, 1]), tf.ones([240, 3])]);
  const { programs } = await watch(async () => {
    const { history } = await model.fit(x, y, { batchSize: 8, epochs: 3, verbose: 0 });
    expect(history.loss[2]).toBeLessThan(history.loss[0] / 2);
  });
  expect(programs.filter((text) => text.includes('convolution'))).toHaveLength(1);
  // The others cut out batches and add up the logs. There were 90 batches.
  expect(programs.length).toBeLessThan(12);

  const prediction = await watch(() => model.predict(x, { batchSize: 8 }).data());
  expect(prediction.programs.length).toBeLessThan(3);
});

test('a pipeline that flips and shuffles its examples does not compile for each batch', async () => {
  const sums = async () => {
    const batches = await tf.data
      .array([...Array(320).keys()])
      .map((index) => {
        const x = tf.range(index, index + 4800).div(3);
        return Math.sin(index * index) > 0 ? x.reverse() : x;
      })
      .shuffle(50, '1')
      .batch(16)
      .iterator();
    const firsts = [];
    await batches.forEachAsync((batch) =>
      firsts.push(...batch.arraySync().map(([first]) => first)),
    );
    return firsts;
  };
  await on('wasm');
  const expected = await sums();
  await on('xla', { cacheDir: false });
  const { programs } = await watch(async () =>
    expect(await sums()).toEqual(expected.map((value) => expect.closeTo(value, 3))),
  );
  expect(programs.length).toBeLessThan(10);
});

test('a model is saved to a file URL and loaded from it', async () => {
  const [model, folder, x] = [cnn(), `${scratchDir()}/a model`, tf.ones([1, 24, 24, 1])];
  await model.save(`file://${folder}`);
  const loaded = await tf.loadLayersModel(`file://${folder}/model.json`);
  expect(await loaded.predict(x).data()).toEqual(await model.predict(x).data());
});

test('layers that share a variable both use it, and both train it', async () => {
  const kernelInitializer = tf.initializers.constant({ value: 2 });
  const dense = () =>
    tf.layers.dense({ units: 1, inputShape: [1], useBias: false, kernelInitializer });
  const model = tf.sequential({ layers: [dense(), dense()] });
  const [x, weight] = [tf.ones([1, 1]), model.layers[0].kernel.val];
  const step = () => tf.train.sgd(0.25).minimize(() => model.apply(x).sum(), false, [weight]);
  step();
  model.layers[1].kernel.val = weight;
  expect(model.apply(x).arraySync()).toEqual([[1.5 ** 2]]);
  step();
  expect(weight.arraySync()).toEqual([[1.5 - 0.25 * 2 * 1.5]]);
});

test('full float32 is asked of every product', async () => {
  const w = tf.variable(tf.ones([3, 3]));
  const product = async () => (await watch(() => tf.matMul(w, w).data())).programs[0];
  expect(await product()).not.toContain('HIGHEST');
  await on('xla', { cacheDir: false, tf32: false });
  expect(await product()).toContain('HIGHEST');
});

test('tensors move to and from another backend, with their views', async () => {
  await on('wasm');
  const early = tf.variable(tf.range(0, 6000));
  const view = early.reshape([2, 3000]);
  await on('xla', { cacheDir: false });
  expect(view.slice([1, 0], [1, 2]).arraySync()).toEqual([[3000, 3001]]);
  early.assign(early.add(1));
  await on('wasm');
  expect(early.max().arraySync()).toBe(6000);
  await on('xla', { cacheDir: false });
  expect(early.min().arraySync()).toBe(1);
});

test('strings, empty tensors and views into larger arrays are taken as they are', async () => {
  expect(tf.concat([tf.tensor(['a']), tf.tensor(['é'])]).arraySync()).toEqual(['a', 'é']);
  expect(
    tf
      .variable(tf.zeros([0, 2]))
      .sum(0)
      .arraySync(),
  ).toEqual([0, 0]);
  const memory = new Float32Array(9000).map((_, index) => index);
  const tensor = tf.tensor(memory.subarray(1000, 7000));
  memory.fill(0);
  expect(await Promise.all([tensor.min().data(), tensor.max().data()])).toEqual([
    Float32Array.of(1000),
    Float32Array.of(6999),
  ]);
});

test('a scalar that is disposed just after its read has started still arrives', async () => {
  const w = tf.variable(tf.tensor([1, 2]));
  const scalars = [w.sum(), w.argMax(), w.greater(1).any()];
  const reading = Promise.all(scalars.map((scalar) => scalar.data()));
  tf.dispose(scalars);
  expect(await reading).toEqual([Float32Array.of(3), Int32Array.of(1), Uint8Array.of(1)]);
});

test('a disposed tensor is refused', () => {
  const tensor = tf.ones([2]);
  tensor.dispose();
  expect(() => tf.add(tensor, 1)).toThrow('after it was disposed');
});

test.each([[[6, 20]], [[20, 6]], [[2, 3, 4]]])(
  'the orthogonal initializer gives the stock %j matrix, with no program',
  async (shape) => {
    const draw = () =>
      withSeed(1, () => [...tf.initializers.orthogonal({ gain: 2 }).apply(shape).dataSync()]);
    const values = [];
    expect((await watch(() => values.push(...draw()))).programs).toEqual([]);
    await on('wasm');
    expect(values).toEqual(draw().map((value) => expect.closeTo(value, 4)));
  },
);

test('any order of ops, assignments, reads and disposals gives what WASM does', async () => {
  const index = fc.nat(99);
  const script = fc.array(
    fc.tuple(
      fc.constantFrom('add', 'negate', 'assign', 'clone', 'new', 'read', 'start read', 'dispose'),
      index,
      index,
    ),
    { minLength: 10, maxLength: 30 },
  );
  async function run(commands, size) {
    const variable = tf.variable(tf.range(0, size));
    const tensors = [variable];
    const reads = [];
    for (const [name, first, second] of commands) {
      const [a, b] = [first, second].map((at) => tensors[at % tensors.length]);
      if (name === 'add') tensors.push(a.add(b));
      if (name === 'negate') tensors.push(a.neg().sub(1));
      if (name === 'assign') tf.tidy(() => variable.assign(variable.add(a)));
      if (name === 'clone') tensors.push(a.clone());
      if (name === 'new')
        tensors.push(second % 2 ? tf.fill([size], first) : tf.range(first, first + size));
      if (name === 'read') reads.push(a.dataSync());
      if (name === 'start read') reads.push(a.data());
      if (name === 'dispose' && a !== variable) tensors.splice(tensors.indexOf(a), 1)[0].dispose();
    }
    const all = await Promise.all([...reads, ...tensors.map((tensor) => tensor.data())]);
    return all.map((values) => [values[0], values.at(-1)].join());
  }
  await fc.assert(
    fc.asyncProperty(script, fc.constantFrom(3, 5000), async (commands, size) => {
      await on('wasm');
      const expected = await run(commands, size);
      await on('xla', { cacheDir: false });
      expect(await run(commands, size)).toEqual(expected);
    }),
    { numRuns: 40 },
  );
  expect(device.counts.launches).toBeGreaterThan(40);
});
