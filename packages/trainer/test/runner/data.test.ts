import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { arrayDataset } from '../../dist/index.js';
import { counting, linear, range, run } from '../fixtures.ts';

async function batchesSeen(train, options) {
  const seen = [];
  const hook = {
    beforeTrainIter: ({ epoch, batch }) => void seen.push(`${epoch}:${batch.x.dataSync()}`),
  };
  const settings = linear({ ...options, hooks: [hook] });
  const before = tf.memory().numTensors;
  await run(settings, { train });
  expect(tf.memory().numTensors).toBe(before);
  return seen.join(' ');
}

const batchOf = (value) => ({ x: tf.tensor1d([value]) });
const SOURCES = {
  'an array, whose tensors stay the user’s': () => range(3).map(batchOf),
  'a generator function': () =>
    function* () {
      for (const value of range(3)) yield batchOf(value);
    },
  'an async iterable': () => ({
    async *[Symbol.asyncIterator]() {
      for (const value of range(3)) yield batchOf(value);
    },
  }),
  'a tf.data.Dataset': () => tf.data.array(range(3).map((x) => ({ x }))).batch(1),
  'a tensor column': () => arrayDataset({ x: tf.range(0, 3) }, { batchSize: 1 }),
};

test.each(Object.keys(SOURCES))('reads %s for several epochs, and leaks nothing', async (name) => {
  expect(await batchesSeen(SOURCES[name](), { maxIters: 5 })).toBe('0:0 0:1 0:2 1:0 1:1');
  expect(await batchesSeen(SOURCES[name](), { maxEpochs: 2 })).toBe('0:0 0:1 0:2 1:0 1:1 1:2');
});

test('cuts endless or repeating data into epochs of stepsPerEpoch', async () => {
  let closed = false;
  function* endless() {
    try {
      for (let value = 0; ; value++) yield batchOf(value);
    } finally {
      closed = true;
    }
  }
  const options = { maxEpochs: 2, stepsPerEpoch: 2 };
  expect(await batchesSeen(endless(), options)).toBe('0:0 0:1 1:2 1:3');
  expect(closed).toBe(true);
  expect(await batchesSeen(counting(3, { batchSize: 1 }), options)).toBe('0:0 0:1 1:2 1:0');
});

test('asks for the next batch before the step', async () => {
  const order = [];
  async function* train() {
    for (const value of range(2)) {
      order.push(`fetch ${value}`);
      yield batchOf(value);
    }
  }
  const options = linear({ maxEpochs: 1 });
  const loss = (batch, { iter }) => order.push(`step ${iter}`) && options.loss(batch);
  await run({ ...options, loss }, { train });
  expect(order).toEqual(['fetch 0', 'fetch 1', 'step 0', 'step 1']);
});

test('a stalled source does not hold up a stop', async () => {
  let stop = (_) => {};
  async function* train() {
    yield batchOf(0);
    setTimeout(() => stop('enough'), 20);
    await new Promise(() => {});
  }
  const beforeRun = (context) => {
    stop = context.stop;
  };
  expect(await run(linear({ maxIters: 5, hooks: [{ beforeRun }] }), { train })).toMatchObject({
    iter: 1,
    stopReason: 'enough',
  });
});

test('explains a spent generator and a reused tensor', async () => {
  const once = SOURCES['a generator function']()();
  await expect(run(linear({ maxEpochs: 2 }), { train: once })).rejects.toThrow(
    /can be read only once/,
  );
  function* reusing() {
    const batches = range(2).map(batchOf);
    yield* [...batches, ...batches];
  }
  await expect(run(linear({ maxEpochs: 1 }), { train: reusing })).rejects.toThrow(/tf\.keep/);
});

test('ranks share each batch of a single process, and a seek equals a replay', () => {
  const upTo = (max) => fc.integer({ min: 1, max });
  const counted = (dataset, offset, pass) =>
    [...dataset.batchesFrom(offset, pass)].map(({ batch, size }) =>
      [...batch.x.dataSync()].slice(0, size),
    );
  fc.assert(
    fc.property(
      upTo(30),
      upTo(5),
      upTo(4),
      fc.nat(5),
      fc.nat(),
      (count, batchSize, worldSize, offset, seed) => {
        const pass = { epoch: 1, seed, rank: 0, worldSize: 1 };
        const whole = counted(
          counting(count, { batchSize: batchSize * worldSize, shuffle: true }),
          0,
          pass,
        );
        expect(whole.flat().sort((a, b) => a - b)).toEqual(range(count));
        const sharded = counting(count, { batchSize, shuffle: true });
        const shards = range(worldSize).map((rank) =>
          counted(sharded, offset, { ...pass, rank, worldSize }),
        );
        expect(shards[0].map((_, index) => shards.flatMap((shard) => shard[index]))).toEqual(
          whole.slice(offset),
        );
      },
    ),
  );
});

test('shuffles anew for each epoch and seed, and can drop a short batch', async () => {
  const seen = (seed) =>
    batchesSeen(counting(21, { batchSize: 20, shuffle: true, dropLast: true }), {
      maxEpochs: 2,
      seed,
    });
  const orders = `${await seen(1)} ${await seen(2)}`.split(' ').map((batch) => batch.slice(2));
  expect(orders).toHaveLength(4);
  expect(new Set(orders).size).toBe(4);
  expect(await seen(1)).toBe(await seen(1));
});

test('takes views into larger buffers, and gives integers their type', () => {
  const x = { data: Float64Array.from(range(8)).subarray(2, 6), shape: [2, 2] };
  const y = { data: Uint8Array.of(3, 4), shape: [2] };
  const dataset = arrayDataset({ x, y, z: { ...y, dtype: 'float32' } }, { batchSize: 2 });
  const [{ batch }] = dataset.batchesFrom(0, { epoch: 0, seed: 0, rank: 0, worldSize: 1 });
  expect(Object.values(batch).map((tensor) => [tensor.dtype, tensor.arraySync()])).toEqual([
    [
      'float32',
      [
        [2, 3],
        [4, 5],
      ],
    ],
    ['int32', [3, 4]],
    ['float32', [3, 4]],
  ]);
});

test.each([
  [{ x: { data: [1, 2, 3], shape: [2, 2] } }, /'x' has 3 values/],
  [{ x: { data: [1], shape: [1] }, y: { data: [1, 2], shape: [2] } }, /'x' has 1, 'y' has 2/],
  [{ x: [1, 2] }, /'x' must be \{ data, shape \}/],
  [{}, /at least one column/],
])('refuses bad columns %#', (columns, message) => {
  expect(() => arrayDataset(columns, { batchSize: 1 })).toThrow(message);
});

const turn = () => new Promise(setImmediate);

test('a source that awaits goes on through all its awaits while the loop waits, up to four batches', async () => {
  let made = 0;
  async function* train() {
    for (;;) {
      await turn().then(turn).then(turn);
      yield batchOf(made++);
    }
  }
  const ahead = [];
  const afterTrainIter = async ({ iter }) => {
    for (const _ of range(40)) await turn();
    ahead.push(made - iter);
  };
  const settings = linear({ maxIters: 3, hooks: [{ afterTrainIter }] });
  const before = tf.memory().numTensors;
  await run(settings, { train });
  expect(ahead).toEqual([4, 4, 4]);
  expect(tf.memory().numTensors).toBe(before);
});

test('an iterable of promises has several under way during a step, and keeps their order', async () => {
  let started = 0;
  const load = async (value) => {
    started++;
    for (const _ of range(6 - (value % 6))) await turn();
    return batchOf(value);
  };
  function* train() {
    for (const value of range(8)) yield load(value);
  }
  const seen = [];
  const beforeTrainIter = ({ batch }) => void seen.push([batch.x.dataSync()[0], started]);
  await run(linear({ maxEpochs: 1, hooks: [{ beforeTrainIter }] }), { train });
  expect(seen.map(([value]) => value)).toEqual(range(8));
  expect(seen[0][1]).toBeGreaterThan(4);
  expect(await batchesSeen(train, { maxIters: 2 })).toBe('0:0 0:1');
});
