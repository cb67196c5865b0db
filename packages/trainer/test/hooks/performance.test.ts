import { chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { scratchDir, waitFor } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { TensorBoardHook } from '../../dist/index.js';
import {
  collectWarnings,
  counting,
  linear,
  logged,
  regression,
  regressionData,
  run,
} from '../fixtures.ts';

let nowMs = 0;

function spend(ms) {
  nowMs += ms;
}

beforeEach(() => void vi.spyOn(performance, 'now').mockImplementation(() => nowMs));
afterEach(() => void [vi.restoreAllMocks(), vi.unstubAllEnvs()]);

/** A run on batches of four, whose parts take these milliseconds. `hook` may go by the iteration. */
async function timed({ data = 0, compute, hook = () => 0, maxIters = 40 }) {
  function* train() {
    for (;;) yield spend(data) ?? { x: tf.ones([4]) };
  }
  class Exporter {
    afterTrainIter = ({ iter }) => spend(hook(iter));
  }
  const { loss, ...options } = linear({ maxIters, hooks: [new Exporter(), new TensorBoardHook()] });
  const { workDir } = await run(
    { ...options, loss: (batch) => spend(compute) ?? loss(batch) },
    { train },
  );
  const log = readFileSync(
    join(
      workDir,
      readdirSync(workDir).find((name) => name.endsWith('.log')),
    ),
    'utf8',
  );
  return {
    advice: log.match(/(?<=Z ).* takes .*iteration\./g) ?? [],
    scalars: await logged(workDir, 'scalar', { withPerformance: true }),
  };
}

test('a run logs its speed, the split of its time, and what it uses', async () => {
  const { scalars, advice } = await timed({
    data: 2,
    compute: 10,
    hook: (iter) => (iter % 10 ? 0 : 40),
  });
  const last = Object.entries(scalars).filter(([tag]) => tag.startsWith('perf/'));
  expect(
    Object.fromEntries(last.map(([tag, points]) => [tag.split('/')[1], points.at(-1)[1]])),
  ).toEqual({
    data_ms: 2,
    compute_ms: 10,
    hooks_ms: 4,
    samples_per_second: 250,
    memory_mib: expect.toSatisfy(
      (mib) => Math.abs(Math.log((mib * 2 ** 20) / process.memoryUsage.rss())) < 0.5,
    ),
    cpu_percent: expect.toSatisfy((percent) => percent > 0),
    tensors: expect.toSatisfy(
      (count) => count >= tf.memory().numTensors && count < tf.memory().numTensors + 5,
    ),
  });
  expect(advice).toEqual([]);
});

test.each([
  [{ data: 30, compute: 10 }, ['Waiting for data takes 75% of the time, 30 ms in each iteration.']],
  [
    { data: 900, compute: 100 },
    ['Waiting for data takes 90% of the time, 900 ms in each iteration.'],
  ],
  [
    { compute: 10, hook: () => 40 },
    ['The hook Exporter takes 80% of the time, 40 ms in each iteration.'],
  ],
  [{ compute: 10, hook: (iter) => (iter === 1 ? 9000 : 0) }, []],
  [{ data: 0.8, compute: 0.1, maxIters: 400 }, []],
])('one line says where the time goes, if not into the steps (%#)', async (times, lines) => {
  expect((await timed(times)).advice).toEqual(lines);
});

test('one warning tells of a leak, and none of unread losses or of layers that thaw', async () => {
  const warnings = collectWarnings();
  const thaw = {
    beforeTrainIter({ iter, weights }) {
      for (const [index, { variable }] of weights.entries()) variable.trainable = 6 * index <= iter;
    },
  };
  await run(
    regression({ maxIters: 60, hooks: [thaw, { type: 'TextLoggerHook', interval: 1000 }] }),
    regressionData(),
  );
  expect(warnings).toEqual([]);
  const leak = { afterTrainIter: ({ batch }) => void batch.x.mean() };
  await run(linear({ maxIters: 100, hooks: [leak] }), { train: counting(200, { batchSize: 1 }) });
  expect(warnings).toEqual([
    expect.stringContaining('Tensors are leaking: there are 30 more than 30 iterations ago'),
  ]);
});

test('the card’s memory comes from one nvidia-smi, which ends with the run', async () => {
  const bin = scratchDir();
  const script = `#!/bin/sh
    [ "$1" = -L ] && echo 'GPU 0: A' && echo 'GPU 1: B' && exit
    echo $$ "$@" >> ${bin}/calls; echo 1234; exec sleep 60`;
  writeFileSync(join(bin, 'nvidia-smi'), script);
  chmodSync(join(bin, 'nvidia-smi'), 0o755);
  vi.stubEnv('PATH', bin + delimiter + process.env.PATH);
  vi.stubEnv('CUDA_VISIBLE_DEVICES', '1');
  const backendName = (priority, name) => ({
    priority,
    beforeRun: () => void Object.assign(tf.engine(), { backendName: name }),
  });
  // Only the hook's start sees a backend that could be on a card.
  const pretence = [backendName(69, 'xla'), backendName(71, 'cpu')];
  const stopWhenKnown = {
    async betweenIters({ logBuffer, stop }) {
      spend(1000);
      if ('perf/gpu_memory_mib' in (await logBuffer.mean())) stop();
    },
  };
  const options = linear({
    maxIters: 1e6,
    optimizer: tf.train.sgd(0),
    hooks: [...pretence, stopWhenKnown],
  });
  const { logBuffer } = await run(options, { train: counting(99, { batchSize: 1 }) });
  expect((await logBuffer.mean())['perf/gpu_memory_mib']).toBe(1234);
  const calls = readFileSync(join(bin, 'calls'), 'utf8');
  expect(calls).toMatch(/^\d+ --query-gpu=memory.used .*--id=1 .*\n$/);
  await waitFor('nvidia-smi to end', () => !readdirSync('/proc').includes(calls.split(' ')[0]));
});
