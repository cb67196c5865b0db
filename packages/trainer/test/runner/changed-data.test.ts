import { expect, test } from 'vitest';
import {
  collectWarnings,
  counting,
  interruptAt,
  linear,
  read,
  resumable,
  stopAt,
} from '../fixtures.ts';

const batchesOf = (batchSize) => ({ train: counting(8, { batchSize }) });
/** The sum of the means of an epoch's batches, which is that of its gradients. */
const gradientSum = (batchSize) => 28 / batchSize;

// The first attempt has four batches an epoch, so iteration 22 is in the middle of the sixth.
test.each([
  ['twice the batch size', { maxEpochs: 10 }, 4, 22 + 5 * 2],
  ['half the batch size', { maxEpochs: 10 }, 1, 22 + 5 * 8],
  ['twice the batch size and a later maxIters', { maxEpochs: 10, maxIters: 99 }, 4, 22 + 5 * 2],
])('a resume with %s starts the epoch again and trains the rest', async (_, limits, size, end) => {
  const warnings = collectWarnings();
  const attempt = resumable(() => linear(limits));
  const [{ variable: before }] = (await attempt([stopAt(22)], batchesOf(2))).weights;
  const announced = new Set();
  const hook = { beforeTrainIter: ({ maxIters }) => void announced.add(maxIters) };
  const { iter, epoch, weights } = await attempt([hook], batchesOf(size));
  expect([iter, epoch, ...announced]).toEqual([end, 10, end]);
  expect(read(weights[0].variable)).toBeCloseTo(read(before) - 5 * 0.1 * gradientSum(size), 3);
  expect(warnings).toEqual([expect.stringMatching(/this epoch starts again/)]);
});

test('maxIters still ends a run that is resumed with smaller batches', async () => {
  collectWarnings();
  const attempt = resumable(() => linear({ maxEpochs: 10, maxIters: 45 }));
  await attempt([stopAt(22)], batchesOf(2));
  expect(await attempt([], batchesOf(1))).toMatchObject({ iter: 45, epoch: 7 });
});

test.each([
  ['after an epoch', () => stopAt(24)],
  ['in the validation of an epoch', () => interruptAt(24, 'beforeValEpoch')],
])('a run that stopped %s repeats nothing under another batch size', async (_, stop) => {
  const warnings = collectWarnings();
  const val = counting(1, { batchSize: 1 });
  const attempt = resumable(() => linear({ maxEpochs: 10 }));
  await attempt([stop()], { ...batchesOf(2), val });
  const announced = [];
  const hook = { beforeRun: ({ maxIters }) => void announced.push(maxIters) };
  const { iter, epoch } = await attempt([hook], { ...batchesOf(4), val });
  expect([iter, epoch, ...announced]).toEqual([32, 10, 32]);
  expect(warnings).toEqual([]);
});
