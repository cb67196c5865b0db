import { runInNewContext } from 'node:vm';
import { scratchDir } from '@pkg/harness';
import { frameRecord } from '@pkg/shared/records';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SummaryWriter } from '../dist/index.js';
import { ScalarEncoder, scalarTemplate } from '../dist/sidecar/scalar-encoder.js';
import { Event } from '../generated/events.js';
import { logged, tensorLike } from './support';

const tag = fc.string({ unit: 'binary', minLength: 1, maxLength: 60 });

test('any tags, values and steps come back in call order', () =>
  fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(tag, fc.float(), fc.maxSafeInteger())), async (points) => {
      const events = await logged((writer) => {
        for (const point of points) writer.scalar(...point);
      });
      expect(events.map(({ tag, value, step }) => [tag, value, step])).toEqual(points);
    }),
    { numRuns: 30 },
  ));

test('the template encoder gives the bytes that protobufjs would', () =>
  fc.assert(
    fc.property(
      fc.array(fc.tuple(tag, fc.float({ noNaN: true })), {
        minLength: 1,
        maxLength: 200,
        size: 'max',
      }),
      fc.maxSafeInteger(),
      fc.double({ min: 1, max: 1e10, noNaN: true }),
      (points, step, wallTime) => {
        const encoder = new ScalarEncoder();
        for (const [tag, value] of points) encoder.add(scalarTemplate(tag), value, step, wallTime);
        const value = points.map(([tag, simpleValue]) => ({ tag, simpleValue }));
        const expected = frameRecord(Event.encode({ wallTime, step, summary: { value } }).finish());
        expect(Buffer.compare(encoder.take(), expected)).toBe(0);
      },
    ),
  ));

test('takes values and steps as people have them', async () => {
  const events = await logged((writer) => {
    writer.scalar('a', true, 1n);
    writer.scalar('a', 5n, 2);
    writer.scalar('a', tensorLike(Float32Array.of(0.5), []), 3);
    writer.scalars(new Map([['a', Number.NEGATIVE_INFINITY]]), 4);
    writer.scalars({}, 5);
    writer.scalar('half \ud83d', 0, 6);
  });
  expect(events.map(({ tag, step, value }) => [tag, step, value])).toEqual([
    ['a', 1, 1],
    ['a', 2, 5],
    ['a', 3, 0.5],
    ['a', 4, Number.NEGATIVE_INFINITY],
    ['half \ufffd', 6, 0],
  ]);
});

test('stamps the time of the call, or the one given', async () => {
  const before = Date.now() / 1000;
  const [now, seconds, date] = await logged((writer) => {
    writer.scalar('a', 1, 0);
    writer.scalars({ a: 1 }, 1, { wallTime: 1234.5 });
    writer.text('b', 'x', 2, { wallTime: new Date(5000) });
  });
  expect(now.wallTime).toBeGreaterThanOrEqual(before);
  expect(now.wallTime).toBeLessThanOrEqual(Date.now() / 1000);
  expect([seconds.wallTime, date.wallTime]).toEqual([1234.5, 5]);
});

test('a burst of several times the ring, mixed with jobs, keeps its order', async () => {
  const count = 400_000;
  const events = await logged(
    (writer) => {
      for (let step = 0; step < count; step++) {
        if (step % 50_000 === 7) writer.text('note', 'x', step);
        else writer.scalar(`tag${step % 3}`, step, step);
      }
    },
    { flushIntervalMs: 60_000 },
  );
  const scalars = events.filter(({ kind }) => kind === 'scalar');
  expect(events.length).toBe(count);
  expect(
    scalars.every(
      ({ step, value }, i) => value === step && (i === 0 || step > scalars[i - 1].step),
    ),
  ).toBe(true);
});

test('one wrong value in scalars() logs none of them', async () => {
  const events = await logged((writer) => {
    expect(() => writer.scalars({ good: 1, bad: '2' }, 0)).toThrow(
      "scalars 'bad': the value must be",
    );
  });
  expect(events).toEqual([]);
});

test('await using closes the writer', async () => {
  const writer = new SummaryWriter({ logDir: scratchDir() });
  await writer[Symbol.asyncDispose]();
  expect(() => writer.scalar('a', 1, 0)).toThrow("scalar 'a': the writer is closed");
});

test('a Map and a Date may come from another realm, as they do under Jest', async () => {
  const [values, wallTime] = runInNewContext('[new Map([["a", 1]]), new Date(5000)]');
  const events = await logged((writer) => writer.scalars(values, 0, { wallTime }));
  expect(events).toMatchObject([{ tag: 'a', value: 1, wallTime: 5 }]);
});
