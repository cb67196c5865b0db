import { EventEmitter, once } from 'node:events';
import { scratchDir } from '@pkg/harness';
import { readEvents } from '@pkg/summary-writer';
import {
  CheckpointHook,
  ClassificationHook,
  CosineLrHook,
  dataLoader,
  LoggerHook,
  Runner,
  TensorBoardHook,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { afterEach, expect, test, vi } from 'vitest';
import { classify, cnn, device, pictures, train, watch } from './support';

afterEach(() => vi.restoreAllMocks());

/** By tag, without the numbers in generated layer names, and without speed and memory. */
async function eventsOf(workDir) {
  const events = [];
  for await (const { tag, step, kind, value } of readEvents(workDir)) {
    if (kind !== 'graph' && !tag.startsWith('perf/'))
      events.push({
        tag: tag.replace(/\d+\//, '/'),
        step,
        kind,
        value: kind === 'image' ? undefined : value,
      });
  }
  return events.sort((a, b) => a.tag.localeCompare(b.tag));
}

/** Every kind of logging that reads from the device. */
const loggers = () => [
  new CosineLrHook(),
  new TensorBoardHook({ interval: 2, weightsInterval: 4, gradientsInterval: 4, imageInterval: 3 }),
  {
    afterTrainIter({ batch, logBuffer, visualizationBuffer }) {
      const picture = tf.tidy(() => batch.x.slice(0, 1).reshape([24, 24, 1]).abs());
      logBuffer.setImage('newest', picture);
      visualizationBuffer.add('input', [picture]);
      picture.dispose();
    },
  },
];

test('the scalars of an interval, of any type, come back in one read that never blocks', async () => {
  const work = await watch(() =>
    train({ maxIters: 100, hooks: [new TensorBoardHook({ interval: 10 })] }),
  );
  expect(work).toMatchObject({ reads: 10, blockingWaits: 0, launches: 100 + 10 });
});

test('the loop goes on while no read comes back, and then logs what a loop that waits does', async () => {
  const [overlapped, waiting] = [scratchDir(), scratchDir()];
  const wait = {
    priority: 'LOWEST',
    betweenIters: ({ afterRead }) => new Promise((done) => afterRead(Promise.resolve(), done)),
  };
  await train({ workDir: waiting, hooks: [...loggers(), wait] });

  const signals = new EventEmitter();
  const gate = once(signals, 'open');
  const read = device.read.bind(device);
  vi.spyOn(device, 'read').mockImplementation(
    async (...call) => (await Promise.all([read(...call), gate]))[0],
  );
  const open = {
    priority: 'LOWEST',
    afterTrainIter: ({ iter }) => void (iter === 12 && signals.emit('open')),
  };
  const work = await watch(() => train({ workDir: overlapped, hooks: [...loggers(), open] }));

  expect(work.blockingWaits).toBe(0);
  const events = await eventsOf(overlapped);
  expect(events).toEqual(await eventsOf(waiting));
  const stepsOf = (tag) => events.filter((event) => event.tag === tag).map(({ step }) => step);
  expect(stepsOf('loss/train')).toEqual([2, 4, 6, 8, 10, 12]);
  expect(stepsOf('newest')).toEqual([3, 6, 9, 12]);
  expect(events.filter(({ kind }) => kind === 'histogram')).toHaveLength(3 * (10 + 8));
});

test("a user's logger gets the counts and the rate of its own iteration, in order with validation", async () => {
  const entries = [];
  const rates = [];
  class Recorder extends LoggerHook {
    log(_, { mode, iter, epoch, currentLr }) {
      entries.push([mode, iter, epoch, currentLr]);
    }
  }
  const note = { afterTrainIter: ({ iter, currentLr }) => rates.push([iter, currentLr]) };
  const hooks = [new CosineLrHook(), new Recorder({ interval: 2 }), note];
  await train({ maxIters: 6, hooks }, { train: pictures(), val: pictures(8) });
  const rate = Object.fromEntries(rates);
  expect(entries).toEqual([
    ['train', 2, 0, rate[2]],
    ['train', 4, 0, rate[4]],
    ['val', 4, 0, rate[4]],
    ['train', 6, 1, rate[6]],
    ['val', 6, 1, rate[6]],
  ]);
});

test('an error in work that was put off ends the run, and the other logs are kept', async () => {
  const failing = {
    afterTrainIter: ({ iter, outputs, afterRead }) =>
      afterRead(outputs.loss.data(), () => {
        if (iter === 4) throw new Error('the service is down');
      }),
  };
  const workDir = scratchDir();
  const hooks = [failing, new TensorBoardHook({ interval: 2 })];
  await expect(train({ workDir, maxIters: 100_000, hooks })).rejects.toThrow('the service is down');
  expect(await eventsOf(workDir)).toContainEqual(
    expect.objectContaining({ tag: 'loss/train', step: 4 }),
  );
});

test('work that was put off can read again, and can set the rate', async () => {
  const hook = {
    afterTrainIter: ({ iter, outputs, afterRead }) =>
      afterRead(outputs.loss.data(), (_, later) =>
        later.afterRead(later.logBuffer.mean(), () =>
          Object.assign(later, { currentLr: 1 / iter }),
        ),
      ),
  };
  expect((await train({ maxIters: 4, hooks: [hook] })).currentLr).toBe(1 / 4);
});

test('work that was put off can put off more through the context of its hook', async () => {
  let count = 0;
  const hook = {
    afterTrainIter: ({ outputs, weights, afterRead }) =>
      afterRead(outputs.loss.data(), () => afterRead(weights[0].variable.data(), () => count++)),
  };
  await train({ maxIters: 3, hooks: [hook] });
  expect(count).toBe(3);
});

test('reads come back while the device is the slower side, so a NaN ends the run soon', async () => {
  const model = tf.sequential({ layers: [tf.layers.dense({ units: 512, inputShape: [512] })] });
  const x = tf.randomNormal([256, 512]);
  let lastIter = 0;
  const run = train(
    {
      model,
      maxIters: 1500,
      loss({ x }, { iter }) {
        lastIter = iter;
        return {
          loss: model
            .apply(x)
            .square()
            .mean()
            .mul(iter === 20 ? NaN : 2),
        };
      },
    },
    { train: () => [{ x: x.clone() }] },
  );
  await expect(run).rejects.toMatchObject({ code: 'ERR_NOT_FINITE' });
  expect(lastIter).toBeLessThan(200);
});

test('a resumed run logs what one that never stopped does', async () => {
  const [whole, resumed] = [scratchDir(), scratchDir()];
  const run = (workDir, ...more) =>
    train({
      model: cnn(),
      workDir,
      resume: true,
      hooks: [new TensorBoardHook({ interval: 3 }), new CheckpointHook({ everyIters: 7 }), ...more],
    });
  await run(whole);
  const crash = {
    afterTrainIter: ({ iter }) => (iter === 8 ? Promise.reject(new Error('crash')) : undefined),
  };
  await expect(run(resumed, crash)).rejects.toThrow('crash');
  await run(resumed);
  const losses = async (workDir) =>
    (await eventsOf(workDir)).filter(({ tag, step }) => tag === 'loss/train' && step % 3 === 0);
  expect(await losses(resumed)).toEqual(await losses(whole));
  expect(await losses(whole)).toHaveLength(4);
});

test('a loader, groups, weighted batches and metrics give what they do on the plain backend', async () => {
  const module = `data:text/javascript,export const length = 44; export const sample = (index) => ({
    x: { data: new Float32Array(576).map(Math.random), shape: [24, 24, 1] }, y: index %25 3 })`;
  const data = await dataLoader(module, {
    batchSize: 8,
    workers: 1,
    prefetch: 2,
    dtypes: { y: 'int32' },
  });
  const outcome = async (options) => {
    const model = cnn();
    const runner = new Runner({
      model,
      optimizer: tf.train.momentum(0.02, 0.9),
      parameterGroups: [{ match: model.layers[0], learningRate: 0.1, weightDecay: 0.1 }],
      loss: (batch, { training }) => ({
        loss: classify(model, batch, training).loss,
        logits: model.apply(batch.x),
        batchWeight: batch.y.sum(),
      }),
      maxEpochs: 2,
      seed: 1,
      workDir: scratchDir(),
      quiet: true,
      hooks: [new ClassificationHook()],
      ...options,
    });
    await runner.run({ train: data });
    const metrics = await runner.evaluate(data);
    return [...Object.values(metrics), ...(await (await runner.predict(data)).data())];
  };
  for (const options of [{}, { accumulate: 2 }]) {
    const onXla = await outcome(options);
    await tf.setBackend('cpu');
    const plain = await outcome(options).finally(() => tf.setBackend('xla'));
    expect(onXla).toEqual(plain.map((value) => expect.closeTo(value, 3)));
  }
  await data.close();
});

test("a loader's memory is filled again only once the device has read it", async () => {
  const module =
    'data:text/javascript,export const length = 40; export const sample = (index) => ({ x: new Float32Array(5000).fill(index) })';
  const data = await dataLoader(module, { batchSize: 1, workers: 1, prefetch: 2 });
  const upload = vi.spyOn(device, 'upload');
  const pass = async (afterEach) => {
    const batches = [];
    for await (const { batch } of data.batchesFrom(0, {
      epoch: 0,
      seed: 0,
      rank: 0,
      worldSize: 1,
    })) {
      batches.push(batch.x);
      await afterEach(batch.x);
    }
    expect(await tf.concat(batches).mean(1).round().array()).toEqual([...Array(40).keys()]);
  };
  await pass((x) => x.data());
  // Its block has had later batches written into it.
  expect(upload.mock.calls[0][0][0]).toBeGreaterThan(0);
  // Such small uploads are not sent until something is read.
  await pass(() => {});
  await data.close();
});
