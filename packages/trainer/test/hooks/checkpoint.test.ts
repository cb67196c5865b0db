import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { CheckpointHook, findCheckpoint } from '../../dist/index.js';
import {
  counting,
  interruptAt,
  linear,
  range,
  resumable,
  run,
  savedIters,
  scoring,
  stopAt,
} from '../fixtures.ts';

const data = { train: counting(2, { batchSize: 1 }), val: counting(1, { batchSize: 1 }) };
const bestIn = async (workDir) => basename(await findCheckpoint(workDir, 'best'));

const periodic = (options) => new CheckpointHook({ everyIters: 1, keepLast: 2, ...options });
const monitoring = () => new CheckpointHook({ monitor: 'accuracy', keepLast: 1 });

test.each([
  ['the periodic one first', () => [periodic(), monitoring()]],
  ['the monitor first', () => [monitoring(), periodic()]],
  ['the periodic one at the highest priority', () => [monitoring(), periodic({ priority: 0 })]],
])('two hooks, %s, keep the best and the newest, also across a resume', async (_, savers) => {
  const options = () => linear({ maxEpochs: 5, hooks: [scoring([1, 5, 2, 3, 4]), ...savers()] });
  const attempt = resumable(options, () => data);
  await attempt([stopAt(7)]);
  expect(savedIters(attempt.workDir)).toEqual([4, 6, 7]);
  await attempt();
  expect(savedIters(attempt.workDir)).toEqual([4, 9, 10]);
  expect(await bestIn(attempt.workDir)).toBe('iter-00000004');
});

test('refuses two monitors, since a run has one best', async () => {
  const hooks = [monitoring(), new CheckpointHook({ monitor: 'loss' })];
  await expect(run(linear({ maxEpochs: 1, hooks }), data)).rejects.toThrow(/only one/);
});

/** Leaves the save of iteration 6 to the signal. */
const savingEachIter = (request) => ({
  betweenIters: ({ iter, saveCheckpoint }) => iter < 6 && saveCheckpoint(request),
});

test.each([
  ['a hook that names no limit', () => [savingEachIter()], range(6, 1)],
  ['a hook that keeps all', () => [savingEachIter({ keepLast: Infinity })], range(6, 1)],
  ['a hook that keeps five', () => [savingEachIter({ keepLast: 5 })], range(5, 2)],
  ['a CheckpointHook that keeps all', () => [periodic({ keepLast: Infinity })], range(6, 1)],
  ['the more careful of two', () => [savingEachIter({ keepLast: 4 }), periodic()], range(4, 3)],
])('Ctrl-C removes nothing that %s would keep', async (_, savers, expected) => {
  const options = linear({ maxIters: 9, hooks: [...savers(), interruptAt(6)] });
  const { workDir, stopReason } = await run(options, data);
  expect([stopReason, savedIters(workDir)]).toEqual(['SIGINT', expected]);
});

test('Ctrl-C between the saves of a hook that keeps all removes none, nor after a resume', async () => {
  const everyFourth = {
    betweenIters: ({ iter, saveCheckpoint }) =>
      iter % 4 === 0 && saveCheckpoint({ keepLast: Infinity }),
  };
  const attempt = resumable(
    () => linear({ maxIters: 99, hooks: [everyFourth] }),
    () => ({ train: counting(99, { batchSize: 1 }) }),
  );
  await attempt([interruptAt(17)]);
  await attempt([interruptAt(18)]);
  expect(savedIters(attempt.workDir)).toEqual([4, 8, 12, 16, 17, 18]);
});
