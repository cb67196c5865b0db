import { expect, test } from 'vitest';
import { setAwakeInterval } from '../dist/awake.js';

test('a long pause counts as two ticks', async () => {
  const awakeMs = await new Promise((resolve) => {
    const timer = setAwakeInterval((ms) => {
      clearInterval(timer);
      resolve(ms);
    }, 5);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  });
  expect(awakeMs).toBe(10);
});
