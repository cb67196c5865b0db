import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir, waitFor } from '@pkg/harness';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Arena, aligned } from '../dist/caller/arena.js';
import { program } from './child';
import { readAll } from './support';

test('at the cap the caller waits', async () => {
  const gate = join(scratchDir(), 'gate');
  const { logDir, start } = program(
    `
    const { existsSync, writeSync } = await import('node:fs');
    const data = { gate: ${JSON.stringify(gate)}, ballast: new Uint8Array(300_000) };
    for (let step = 0; step < 5; step++) { render('gated', step, data); writeSync(1, existsSync(data.gate) + ' '); }`,
    { maxPendingBytes: 1_000_000 },
  );
  const { output, finished } = start();
  await waitFor('three calls', () => output.stdout.length >= 18);
  writeFileSync(gate, '');
  expect((await finished).stdout).toBe('false false false true true ');
  expect((await readAll(logDir)).length).toBe(5);
});

test('a producer faster than the pool loses nothing and stays small', async () => {
  const { logDir, run } = program(
    `
    const values = new Float32Array(1e6);
    for (let step = 0; step < 250; step++) writer.histogram('h', values.fill(step), step);
    writer.histogram('h', new Float32Array(6e6).fill(250), 250);
    await writer.close();
    console.log(process.resourceUsage().maxRSS / 1024);`,
    { maxPendingBytes: 16e6 },
  );
  expect(Number((await run()).stdout)).toBeLessThan(350);
  const points = (await readAll(logDir)).map(({ step, value }) => [
    step,
    value.buckets[0].left,
    value.buckets[0].right,
  ]);
  expect(points).toEqual(Array.from({ length: 251 }, (_, step) => [step, step, step]));
});

test('blocks of the arena that are in use never overlap', () =>
  fc.assert(
    fc.property(
      fc.array(fc.tuple(fc.integer({ min: 1, max: 3000 }), fc.nat(8)), {
        maxLength: 100,
        size: 'max',
      }),
      (moves) => {
        const arena = new Arena();
        const live = [];
        for (const [size, release] of moves) {
          live.splice(release, 1)[0]?.busy.fill(0);
          const block = arena.allocate(aligned(size), 2048);
          if (!block) expect(live).not.toEqual([]);
          else {
            const [start, end] = [block.busy.byteOffset, block.offset + size];
            expect(end).toBeLessThanOrEqual(block.buffer.byteLength);
            expect(live.filter((other) => other.start < end && start < other.end)).toEqual([]);
            live.push({ ...block, start, end });
          }
        }
      },
    ),
  ));

test('a tight loop of scalars does not keep a quiet run off the disk', async () => {
  const { run } = program(
    `
    const { readdirSync, statSync } = await import('node:fs');
    const quiet = writer.child('quiet');
    await writer.flush();
    const size = () => statSync(quiet.logDir + '/' + readdirSync(quiet.logDir)[0]).size;
    let step = 0;
    const spin = (steps) => { for (const end = step + steps; step < end; step++) writer.scalar('busy', 1, step); };
    spin(300_000);
    const before = size();
    quiet.scalar('once', 1, 0);
    while (size() === before) spin(4096);
    console.log(step - 300_000);`,
  );
  // Counted in scalars, not in time: the ring holds 131,072, and a turn of the sidecar no more.
  expect(Number((await run()).stdout)).toBeLessThan(4 * 131_072);
});
