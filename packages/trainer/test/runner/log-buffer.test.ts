import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MetricBuffer } from '../../dist/runner/log-buffer.js';
import { range } from '../fixtures.ts';

const meanOf = (rows) =>
  rows.reduce((sum, [value, weight]) => sum + value * weight, 0) /
  rows.reduce((sum, [, weight]) => sum + weight, 0);

test('gives weighted means of the last n values, and of each window on its own', async () => {
  const row = fc.tuple(fc.integer({ min: -99, max: 99 }), fc.integer({ min: 1, max: 9 }));
  const rows = fc.array(row, { minLength: 1 });
  await fc.assert(
    fc.asyncProperty(rows, rows, fc.integer({ min: 1, max: 12 }), async (early, late, count) => {
      const buffer = new MetricBuffer();
      const [short, long] = [buffer.window(), buffer.window()];
      for (const [value, weight] of early)
        tf.tidy(() => buffer.update({ value: tf.scalar(value) }, weight));
      expect(await short.drain()).toEqual({ value: expect.closeTo(meanOf(early)) });
      for (const [value, weight] of late) buffer.update({ value }, weight);
      const all = [...early, ...late];
      expect(await short.drain()).toEqual({ value: expect.closeTo(meanOf(late)) });
      expect(await long.drain()).toEqual({ value: expect.closeTo(meanOf(all)) });
      expect(await buffer.mean(count)).toEqual({
        value: expect.closeTo(meanOf(all.slice(-count))),
      });
      buffer.dispose();
    }),
  );
});

test('keeps the newest string, skips other things, and holds a bounded number of tensors', async () => {
  const buffer = new MetricBuffer();
  const before = tf.memory().numTensors;
  for (const step of range(3000)) {
    buffer.adopt({ step: tf.scalar(step), note: `n${step}`, list: [1], constructor: 2 }, 1);
    await buffer.endIter();
    expect(tf.memory().numTensors - before).toBeLessThan(200);
  }
  expect(await buffer.mean()).toEqual({ step: 2499.5, note: 'n2999', constructor: 2 });
});
