import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { basename, join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { afterEach, expect, test, vi } from 'vitest';
import { CheckpointHook, findCheckpoint, loadCheckpointModel } from '../../dist/index.js';
import {
  counting,
  linear,
  noisyModel,
  read,
  regression,
  regressionData,
  run,
  stopAt,
} from '../fixtures.ts';

const namesIn = (workDir) =>
  readdirSync(join(workDir, 'checkpoints'))
    .sort()
    .map((name) => name.replace(/^iter-0*/, ''));
const fileOf = (workDir, iter, name) => join(workDir, 'checkpoints', `iter-0000000${iter}`, name);
const train = counting(9, { batchSize: 1 });
const saving = (options) =>
  linear({ maxIters: 4, hooks: [new CheckpointHook({ everyIters: 2 })], ...options });
const bestAt = (...iters) => ({
  betweenIters: (context) =>
    iters.includes(context.iter) && context.saveCheckpoint({ isBest: true }),
});

afterEach(() => vi.restoreAllMocks());

test('keeps the last n, the best and the final one, across a resume', async () => {
  const scores = [1, 5, 2, 3, 4, 4, 4];
  const workDir = scratchDir();
  const attempt = (...more) => {
    const afterValEpoch = ({ valMetrics, iter }) =>
      void Object.assign(valMetrics, { accuracy: scores[iter - 1] });
    const hooks = [
      new CheckpointHook({ everyIters: 3, keepLast: 2, monitor: 'accuracy' }),
      { afterValEpoch },
      ...more,
    ];
    return run(linear({ maxIters: 7, valEveryIters: 1, workDir, resume: true, hooks }), {
      train,
      val: train,
    });
  };
  await attempt(stopAt(4));
  expect(namesIn(workDir)).toEqual(['2', '3', '4']);
  await attempt();
  expect(namesIn(workDir)).toEqual(['2', '6', '7']);
  expect(basename(await findCheckpoint(workDir, 'best'))).toBe('iter-00000002');
});

test('refuses a used work directory without resume, and leaves it as it was', async () => {
  const { workDir } = await run(saving(), { train });
  const before = readdirSync(workDir, { recursive: true });
  await expect(run(saving({ workDir }), { train })).rejects.toMatchObject({
    code: 'ERR_ALREADY_USED',
  });
  expect(readdirSync(workDir, { recursive: true })).toEqual(before);
});

test.each([
  ['a changed byte', (workDir) => writeFileSync(fileOf(workDir, 4, 'weights.bin'), 'abcd')],
  ['a short file', (workDir) => truncateSync(fileOf(workDir, 4, 'state.cbor'), 9)],
  ['a torn manifest', (workDir) => truncateSync(fileOf(workDir, 4, 'manifest.json'), 9)],
  ['no manifest', (workDir) => rmSync(fileOf(workDir, 4, 'manifest.json'))],
])('names a checkpoint with %s, uses the one before, and overwrites nothing', async (_, damage) => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  const { workDir } = await run(saving(), { train });
  damage(workDir);
  mkdirSync(join(workDir, 'checkpoints', 'iter-00000006.tmp'));
  expect((await run(saving({ workDir, resume: true }), { train })).startIter).toBe(2);
  expect(warn.mock.calls.flat()).toEqual([expect.stringMatching(/iter-00000004 is damaged/)]);
  expect(namesIn(workDir)).toEqual(['2', '4', '4-2']);
});

test('does not start afresh when all checkpoints are damaged, or from a later release', async () => {
  const { workDir } = await run(saving({ maxIters: 2 }), { train });
  const manifest = fileOf(workDir, 2, 'manifest.json');
  const again = () => run(saving({ workDir, resume: true }), { train });
  writeFileSync(manifest, readFileSync(manifest, 'utf8').replace('"version": 1', '"version": 2'));
  await expect(again()).rejects.toMatchObject({ code: 'ERR_CHECKPOINT_VERSION' });
  rmSync(manifest);
  await expect(again()).rejects.toMatchObject({ code: 'ERR_DAMAGED_CHECKPOINT' });
});

test('names the weight or optimizer of a checkpoint from another run', async () => {
  const { workDir } = await run(regression({ maxIters: 1, resume: true }), regressionData());
  const again = (options, model) =>
    run(regression({ maxIters: 2, workDir, resume: true, ...options }, model), regressionData());
  await expect(again({}, noisyModel(5))).rejects.toThrow(
    /has the weight 'dense_Dense\d+\/kernel' \(float32 \[3,6\]\) where this run has .*\[3,5\]/,
  );
  await expect(again({ variables: { extra: tf.variable(tf.scalar(0)) } })).rejects.toThrow(
    /no weight where this run has the weight 'extra'/,
  );
  await expect(again({ optimizer: tf.train.sgd(1) })).rejects.toThrow(
    /optimizer is Adam and this run's is SGD/,
  );
});

test('a checkpoint that cannot be written ends the run with the cause', async () => {
  const beforeRun = ({ workDir }) => writeFileSync(join(workDir, 'checkpoints'), '');
  const hooks = [new CheckpointHook({ everyIters: 2 }), { beforeRun }];
  await expect(run(linear({ maxIters: 900, hooks }), { train })).rejects.toThrow(
    /ENOTDIR.*checkpoints/,
  );
});

test('resumes a checkpoint that was stored in format version 1', async () => {
  const workDir = scratchDir();
  cpSync(join(import.meta.dirname, 'version-1'), join(workDir, 'checkpoints'), { recursive: true });
  const options = () =>
    linear({ optimizer: tf.train.adam(0.1), maxIters: 5, seed: 1, resume: true });
  const [stored, straight] = [
    await run({ ...options(), workDir }, { train }),
    await run(options(), { train }),
  ];
  expect(stored.startIter).toBe(3);
  expect(read(stored.weights[0].variable)).toBe(read(straight.weights[0].variable));
});

test('resumes a run whose manifests list what was kept, and prunes it but for its best', async () => {
  const workDir = scratchDir();
  // An earlier release wrote these: the best at iteration 1, and the newest two.
  cpSync(join(import.meta.dirname, 'version-1-kept'), join(workDir, 'checkpoints'), {
    recursive: true,
  });
  const options = () => {
    const afterValEpoch = ({ valMetrics, iter }) =>
      void Object.assign(valMetrics, { accuracy: iter === 1 ? 5 : 1 });
    const hooks = [
      new CheckpointHook({ everyIters: 1, keepLast: 2, monitor: 'accuracy' }),
      { afterValEpoch },
    ];
    return linear({
      optimizer: tf.train.adam(0.1),
      maxIters: 7,
      valEveryIters: 1,
      seed: 1,
      resume: true,
      hooks,
    });
  };
  const stored = await run({ ...options(), workDir }, { train, val: train });
  const straight = await run(options(), { train, val: train });
  expect(stored.startIter).toBe(4);
  expect(read(stored.weights[0].variable)).toBe(read(straight.weights[0].variable));
  expect(namesIn(workDir)).toEqual(['1', '6', '7']);
  expect(basename(await findCheckpoint(workDir, 'best'))).toBe('iter-00000001');
});

test('findCheckpoint and loadCheckpointModel refuse weights with one changed bit', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const hooks = [new CheckpointHook({ everyIters: 2 }), bestAt(4)];
  const { workDir } = await run(regression({ maxIters: 4, hooks }), regressionData());
  const damage = (iter) => {
    const bytes = readFileSync(fileOf(workDir, iter, 'weights.bin'));
    bytes[0] ^= 1;
    writeFileSync(fileOf(workDir, iter, 'weights.bin'), bytes);
  };
  const refusal = {
    code: 'ERR_DAMAGED_CHECKPOINT',
    message: expect.stringMatching(/iter-00000004 is damaged \(weights.bin/),
  };
  const newest = await findCheckpoint(workDir, 'best');
  await loadCheckpointModel(newest);

  damage(4);
  await expect(loadCheckpointModel(newest)).rejects.toMatchObject(refusal);
  await expect(findCheckpoint(workDir, 'best')).rejects.toMatchObject(refusal);
  expect(basename(await findCheckpoint(workDir))).toBe('iter-00000002');
  expect(warn.mock.calls).toEqual([[refusal.message]]);
  damage(2);
  await expect(findCheckpoint(workDir)).rejects.toMatchObject(refusal);
});

test('manifests do not grow when every checkpoint is kept', async () => {
  const hooks = [new CheckpointHook({ everyIters: 1, keepLast: Number.POSITIVE_INFINITY })];
  const { workDir } = await run(linear({ maxIters: 40, hooks }), { train });
  const folder = join(workDir, 'checkpoints');
  const sizes = readdirSync(folder).map(
    (name) => statSync(join(folder, name, 'manifest.json')).size,
  );
  expect(sizes).toHaveLength(40);
  expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThan('iter-00000001'.length);
});

test('keeps the best before a damaged one in its place', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  const hooks = (keepLast) => [new CheckpointHook({ everyIters: 1, keepLast }), bestAt(2, 3)];
  const { workDir } = await run(linear({ maxIters: 4, hooks: hooks(4) }), { train });
  truncateSync(fileOf(workDir, 3, 'weights.bin'), 1);
  await run(linear({ maxIters: 6, workDir, resume: true, hooks: hooks(1) }), { train });
  expect(warn.mock.calls.flat()).toEqual([
    expect.stringContaining('iter-00000003 is damaged'),
    expect.stringMatching(/iter-00000002.*takes its place/),
  ]);
  expect(namesIn(workDir)).toEqual(['2', '3', '6']);
  expect(basename(await findCheckpoint(workDir, 'best'))).toBe('iter-00000002');
});

test('saves again after the work directory was moved away under the run', async () => {
  const afterTrainIter = ({ iter, workDir }) =>
    iter === 1 && renameSync(workDir, join(scratchDir(), 'moved'));
  vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  const hooks = [new CheckpointHook({ everyIters: 2 }), { afterTrainIter }];
  const { workDir } = await run(linear({ maxIters: 4, hooks }), { train });
  expect(namesIn(workDir)).toEqual(['2', '4']);
});
