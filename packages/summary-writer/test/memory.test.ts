import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runNode, scratchDir, waitFor } from '@pkg/harness';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Arena, aligned } from '../dist/caller/arena.js';
import { ReleaseTimer } from '../dist/sidecar/release-timer.js';
import { ENTRY, program } from './child';
import { RENDERERS, readAll } from './support';

/** Threads inherit the flags that `node -e` needs, and fail on them. */
function runFile(source) {
  const file = join(scratchDir(), 'main.mjs');
  writeFileSync(file, source);
  return runNode([file]);
}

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

test('the memory of one huge call goes back to the system, even if the caller never yields', async () => {
  const { logDir, start } = program(`
    const values = new Float32Array(1e8).fill(1);
    const megabytes = () => process.memoryUsage.rss() / 1e6;
    const before = megabytes();
    writer.histogram('h', values, 0);
    await writer.flush();
    while (megabytes() > before + 150) {
      writer.scalar('loss', 1, 0);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
    }
    writer.histogram('h', values.subarray(0, 1e6), 1);
    await outcome('close', writer.close());`);
  const { output } = start();
  expect(await waitFor('the memory', () => output.stdout)).toBe('close ok\n');
  expect((await readAll(logDir)).filter(({ tag }) => tag === 'h')).toHaveLength(2);
});

test('regular backlogs soon keep their memory, until a minute after the last', () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const release = vi.fn();
  const timer = new ReleaseTimer(release);
  for (let backlog = 0; backlog < 100; backlog++) {
    timer.note(200 * 1024);
    vi.advanceTimersByTime(10_000);
  }
  expect(release).toHaveBeenCalledTimes(3);
  vi.advanceTimersByTime(50_000);
  expect(release).toHaveBeenCalledTimes(4);
});

test('a closed child is freed while its parent lives', async () => {
  const { stdout } = await program(`
    const { collectGarbage } = await import('${new URL('./protocol/garbage.js', ENTRY)}');
    const children = Array.from({ length: 20 }, (_, i) => new WeakRef(writer.child(String(i))));
    await Promise.all(children.map((child) => child.deref().close()));
    await new Promise(setImmediate);
    collectGarbage();
    console.log(children.filter((child) => child.deref()).length);`).run();
  expect(stdout).toBe('0\n');
});

test('the pool grows with a backlog, on a machine with the cores for it', async () => {
  const task = { module: RENDERERS.href, export: 'meets', arrangement: { grid: false } };
  const { stdout, stderr } = await runFile(`
    import { syncBuiltinESMExports } from 'node:module';
    import os from 'node:os';
    os.availableParallelism = () => 6;
    syncBuiltinESMExports();
    const { JobRunner } = await import('${new URL('./sidecar/job-runner.js', ENTRY)}');
    const runner = new JobRunner();
    // None of these returns before all six are running.
    const done = await Promise.all([1, 2, 3, 4, 5, 6].map((name) => {
      const content = { ...${JSON.stringify(task)}, data: { folder: ${JSON.stringify(scratchDir())}, name, count: 6 } };
      return runner.run({ kind: 'render', tag: 'drawn', step: name, wallTime: 0, content }, { renderTimeoutMs: 30_000 });
    }));
    console.log(done.length);
    process.exit();`);
  expect(stdout, stderr).toBe('6\n');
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
