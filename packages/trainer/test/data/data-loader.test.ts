import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runScript, scratchDir, waitFor } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, onTestFinished, test } from 'vitest';
import { dataLoader } from '../../dist/index.js';
import { counting, linear, range, read, resumable, run, stopAt } from '../fixtures.ts';

const PASS = { epoch: 0, seed: 1, rank: 0, worldSize: 1 };

function moduleOf(source) {
  const path = join(scratchDir(), 'samples #1.mjs');
  writeFileSync(path, source);
  return path;
}

async function open(source, options) {
  const loader = await dataLoader(moduleOf(source), { workers: 1, ...options });
  onTestFinished(() => loader.close());
  return loader;
}

/** A loader of the samples that an expression of `index` gives. */
const loaderOf = (sample, options, length = 4) =>
  open(
    `export const length = ${length}; export const sample = async (index, info) => (${sample});`,
    options,
  );

async function batchesOf(source, pass = {}, offset = 0) {
  const batches = [];
  for await (const { batch, size } of source.batchesFrom(offset, { ...PASS, ...pass })) {
    const values = Object.entries(batch).map(([key, value]) => [key, value.arraySync?.() ?? value]);
    batches.push({ ...Object.fromEntries(values), size });
    tf.dispose(batch);
  }
  return batches;
}

test('shuffles, shards and seeks as arrayDataset does', async () => {
  const options = { batchSize: 3, shuffle: true };
  const loader = await loaderOf('{ x: index }', { ...options, workers: 2 }, 19);
  expect([loader.length, loader.batchCount(3)]).toEqual([19, 3]);
  for (const [pass, offset] of [
    [{}, 0],
    [{ epoch: 2, seed: 5 }, 4],
    [{ rank: 2, worldSize: 3 }, 1],
  ]) {
    expect(await batchesOf(loader, pass, offset)).toEqual(
      await batchesOf(counting(19, options), pass, offset),
    );
  }
});

const NOISY = `{ id: index, seed: String(info.seed), x: Math.random() + await new Promise((done) => setImmediate(() => done(Math.random()))) }`;

test('a sample’s draws depend on the seed, the epoch and its index, and on nothing else', async () => {
  const one = await loaderOf(NOISY, { batchSize: 6 }, 6);
  const three = await loaderOf(NOISY, { batchSize: 1, workers: 3, shuffle: true }, 6);
  const draws = async (loader, pass) =>
    (await batchesOf(loader, pass)).flatMap(({ id, seed, x }) =>
      id.map((each, at) => `${each} ${seed[at]} ${x[at]}`),
    );
  const shards = await Promise.all([0, 1].map((rank) => draws(three, { rank, worldSize: 2 })));
  expect(shards.flat().sort()).toEqual(await draws(one));
  const all = [
    await draws(one),
    await draws(one, { epoch: 1 }),
    await draws(one, { seed: 2 }),
  ].flat();
  for (const part of [1, 2])
    expect(new Set(all.map((line) => line.split(' ')[part])).size).toBe(18);
});

test('a run with augmentation resumes bit for bit with another number of workers', async () => {
  const [one, two] = await Promise.all(
    [1, 2].map((workers) => loaderOf(NOISY, { batchSize: 2, shuffle: true, workers }, 9)),
  );
  const attempts = () => resumable(() => linear({ maxEpochs: 3, seed: 3 }));
  const straight = await attempts()([], { train: one });
  const attempt = attempts();
  await attempt([stopAt(7)], { train: one });
  const resumed = await attempt([], { train: two });
  expect(resumed.startIter).toBe(7);
  expect(read(resumed.weights[0].variable)).toBe(read(straight.weights[0].variable));
});

test('stacks each kind of value, though the module reuses its arrays', async () => {
  const loader = await open(
    `const reused = new Float64Array(4), tags = ['a'];
    export default ({ scale }) => ({
      length: 2,
      sample(index) {
        reused.fill(scale * index);
        tags[0] += index;
        return { y: index, plain: [index, 0.5], bytes: Buffer.from([9, index, 7]).subarray(1),
          x: { data: reused, shape: [2, 2] }, name: 'n' + index, tags, boxes: index ? [{ at: 1 }] : [] };
      },
    });`,
    { batchSize: 2, data: { scale: 3 }, dtypes: { y: 'int32' } },
  );
  for await (const { batch } of loader.batchesFrom(0, PASS))
    expect(['y', 'plain', 'bytes', 'x'].map((key) => batch[key].dtype).join()).toBe(
      'int32,float32,int32,float32',
    );
  const [{ x, tags, ...rest }] = await batchesOf(loader);
  expect(x.map(String)).toEqual(['0,0,0,0', '3,3,3,3']);
  expect(tags).toEqual([['a010'], ['a0101']]);
  expect(JSON.stringify(rest)).toBe(
    '{"y":[0,1],"plain":[[0,0.5],[1,0.5]],"bytes":[[0,7],[1,7]],"name":["n0","n1"],"boxes":[[],[{"at":1}]],"size":2}',
  );
});

test('pads to a few lengths, and gives the true ones', async () => {
  const sample =
    '{ x: new Int32Array(index).fill(1), boxes: { data: Array(5 * index).fill(2), shape: [index, 5] } }';
  const pad = { x: -1, boxes: 0 };
  const batches = await batchesOf(await loaderOf(sample, { batchSize: 3, pad }, 36));
  expect([...new Set(batches.map(({ x }) => x[0].length))]).toEqual([8, 16, 32, 64]);
  const [first, second] = await batchesOf(
    await loaderOf(sample, { batchSize: 2, pad, padTo: [4, 2] }),
  );
  expect([first.x.join(' '), second.x.join(' '), second.xLength]).toEqual([
    '-1,-1 1,-1',
    '1,1,-1,-1 1,1,1,-1',
    [2, 3],
  ]);
  expect(first.boxes[1].join(' ')).toBe('2,2,2,2,2 0,0,0,0,0');
});

test('pads a Buffer that the module reuses, and 64-bit integers', async () => {
  const loader = await open(
    `const reused = Buffer.alloc(9);
    export const length = 2;
    export const sample = (index) =>
      ({ x: reused.fill(index + 1).subarray(0, index + 1), ids: BigInt64Array.of(-7n, BigInt(index)) });`,
    { batchSize: 2, pad: { x: 0, ids: 9 }, padTo: [3] },
  );
  const { x, ids } = (await loader.batchesFrom(0, PASS).next()).value.batch;
  expect([x.arraySync().join(' '), ids.arraySync().join(' '), ids.dtype]).toEqual([
    '1,0,0 2,2,0',
    '-7,0,9 -7,1,9',
    'int32',
  ]);
});

test('makes no more batches ahead than prefetch', async () => {
  const made = new Int32Array(new SharedArrayBuffer(4));
  const loader = await open(
    'export default (made) => ({ length: 1000, sample: () => ({ x: Atomics.add(made, 0, 1) }) });',
    { batchSize: 1, prefetch: 3, data: made },
  );
  await loader.batchesFrom(0, PASS).next();
  // The one worker takes batches in order, so this one is made after all that were asked for.
  expect(await batchesOf(loader, {}, 999)).toEqual([{ x: [3], size: 1 }]);
});

test.each([
  [
    'index === 3 ? Promise.reject(new Error("no\\nluck")) : { x: 1 }',
    {},
    /sample 3 failed: no\\u000aluck/,
  ],
  [
    '{ x: new Float32Array(index + 1) }',
    {},
    /sample 1 .*'x' is float32\[2\].* float32\[1\]; the option pad/,
  ],
  ['index === 1 ? { z: 1 } : { x: 1 }', {}, /sample 1 .*keys \[ 'z' \]/],
  ['{ x: index ? 1 : undefined }', {}, /sample 1 .*'x' is 1, .* is undefined/],
  ['[1, 2]', {}, /sample 0 .*an object such as/],
  ['{ x: { data: [1], shape: [2] } }', {}, /1 values, which is not the shape \[2\]/],
  ['{ x: Array(index).fill(1) }', { pad: { x: 0 }, padTo: [2] }, /sample 3 .*3 long/],
  ['{ x: [1] }', { pad: { y: 0 } }, /has no 'y'/],
  ['{ x: [1], xLength: 5 }', { pad: { x: 0 } }, /sample 0 .*'xLength', which padding gives/],
  ['{ y: [0, 1, NaN, 3][index] }', { dtypes: { y: 'int32' } }, /sample 2 .*'y' holds NaN/],
  ['{ y: [index / 2] }', { dtypes: { y: 'int32' } }, /sample 1 .*holds 0.5, which is no int32/],
  ['{ x: BigInt64Array.of(2n ** 31n) }', {}, /sample 0 .*holds 2147483648/],
  ['process.exit(3)', {}, /worker failed on the samples \[ 0, 1 \]/],
])('names the sample that is at fault: %s', async (sample, options, message) => {
  await expect(batchesOf(await loaderOf(sample, { batchSize: 2, ...options }))).rejects.toThrow(
    message,
  );
});

test('an error that the module throws between two batches fails the next', async () => {
  const state = new Int32Array(new SharedArrayBuffer(4));
  const loader = await open(
    `export default (state) => {
      process.on('exit', () => Atomics.store(state, 0, 2));
      setInterval(() => { if (Atomics.load(state, 0)) throw new Error('lost the database'); }, 1);
      return { length: 1, sample: () => ({ x: 1 }) };
    };`,
    { batchSize: 1, data: state },
  );
  Atomics.store(state, 0, 1);
  await waitFor('the worker to end', () => Atomics.load(state, 0) === 2);
  await expect(batchesOf(loader)).rejects.toThrow(/a worker failed.*lost the database/);
});

test('refuses what is no module of samples', async () => {
  const options = { batchSize: 1 };
  await expect(open('export const length = 3;', options)).rejects.toThrow(
    /must export a length .* sample/,
  );
  await expect(dataLoader('absent.js', options)).rejects.toThrow(/cannot open file:.*absent\.js/);
  await expect(dataLoader({ length: 1 }, options)).rejects.toThrow(/path or URL of a module/);
});

test('says that data with a function in it cannot reach the workers', async () => {
  await expect(loaderOf('{}', { batchSize: 1, data: { transform() {} } })).rejects.toMatchObject({
    code: 'ERR_INVALID_DATA',
    message: expect.stringMatching(/the option data cannot be copied to a worker: transform/),
  });
});

test.skipIf(process.features.typescript)('says what to do with a TypeScript module', async () => {
  const path = join(scratchDir(), 'samples.mts');
  writeFileSync(path, 'export const length: number = 1;');
  await expect(dataLoader(path, { batchSize: 1 })).rejects.toThrow(/compile it, or write it in/);
});

test('a program ends by itself in the middle of a pass', async () => {
  const path = moduleOf('export const length = 1e6; export const sample = (x) => ({ x });');
  const { code, stdout } = await runScript(
    `
    import { dataLoader } from '@pkg/trainer';
    const loader = await dataLoader(${JSON.stringify(path)}, { batchSize: 2 });
    const { value } = await loader.batchesFrom(1, ${JSON.stringify(PASS)}).next();
    console.log(value.batch.x.arraySync().join());`,
    { timeout: 30_000 },
  );
  expect({ code, stdout }).toEqual({ code: 0, stdout: '2,3\n' });
});

test('bigints and arrays of booleans become tensors', async () => {
  const loader = await loaderOf(
    '{ id: 16777217n + BigInt(index), mask: [true, index > 0] }',
    { batchSize: 2 },
    2,
  );
  expect(await batchesOf(loader)).toEqual([
    {
      id: [16777217, 16777218],
      mask: [
        [1, 0],
        [1, 1],
      ],
      size: 2,
    },
  ]);
});

test.each(['[ID]', '{ data: [ID], shape: [1] }'])(
  'bigints in %s are never rounded',
  async (form) => {
    const idsOf = async (id) =>
      batchesOf(await loaderOf(`{ id: ${form.replace('ID', id)} }`, { batchSize: 1 }, 1));
    expect(await idsOf('16777217n')).toEqual([{ id: [[16777217]], size: 1 }]);
    await expect(idsOf('2n ** 40n')).rejects.toThrow(/holds 1099511627776, which is no int32/);
  },
);

test('a bigint that follows a number is not rounded', async () => {
  const loader = await loaderOf('{ ids: [101, 16777217n] }', { batchSize: 1 }, 1);
  expect(await batchesOf(loader)).toEqual([{ ids: [[101, 16777217]], size: 1 }]);
});

test.each(['BigInt64Array', 'Array'])('pads an empty %s among bigints', async (type) => {
  const sample = `{ ids: ${type}.from(index === 1 ? [16777217n] : []) }`;
  const loader = await loaderOf(sample, { batchSize: 3, pad: { ids: 9 }, padTo: [1] }, 3);
  expect(await batchesOf(loader)).toEqual([
    { ids: [[9], [16777217], [9]], idsLength: [0, 1, 0], size: 3 },
  ]);
});

test('a loop over a loader gets each sample once, in a new order each time', async () => {
  const loader = await loaderOf('{ x: index }', { batchSize: 8, shuffle: true }, 30);
  const orders = [[], []];
  for (const order of orders) for await (const { x } of loader) order.push(...x.arraySync());
  expect(orders[0]).not.toEqual(orders[1]);
  expect(orders.map((order) => order.toSorted((a, b) => a - b))).toEqual([range(30), range(30)]);
  await expect(run(linear({ maxIters: 1 }), { train: () => loader })).rejects.toThrow(
    /not a function that returns it/,
  );
});
