import { afterEach, expect, test, vi } from 'vitest';
import { Deadline } from '../../dist/run-directory/deadline.js';

afterEach(() => vi.useRealTimers());

test.each([
  [undefined, 45_000],
  [900_000, 45_000],
  [2000, 2000],
])('with deadlineMs %s, all waits share %i ms from the first signal', async (given, limitMs) => {
  vi.useFakeTimers();
  const deadline = new Deadline(given);
  const codes = [];
  const wait = () =>
    void deadline.race(new Promise(() => {})).catch(({ code }) => codes.push(code));
  wait();
  await vi.advanceTimersByTimeAsync(3_600_000);
  deadline.start();
  await vi.advanceTimersByTimeAsync(limitMs - 1);
  deadline.start();
  wait();
  expect(codes).toEqual([]);
  await vi.advanceTimersByTimeAsync(1);
  expect(codes).toEqual(['ERR_S3_DEADLINE', 'ERR_S3_DEADLINE']);
});
