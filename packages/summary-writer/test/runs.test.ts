import { appendFileSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { runNode, scratchDir } from '@pkg/harness';
import { frameRecord } from '@pkg/shared/records';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readEvents, readRuns, SummaryWriter } from '../dist/index.js';
import { Event } from '../generated/events.js';
import { eventFiles, logged, readAll } from './support';

const BIN = join(import.meta.dirname, '../bin/tfevents.js');
const tfevents = (...args) => runNode([BIN, ...args]);
const record = (event) => frameRecord(Event.encode(event).finish());

/** A root with no events of its own, and three runs. */
async function sweep() {
  const root = new SummaryWriter({ logDir: scratchDir() });
  for (const [name, rate, losses, outcome] of [
    ['a', 0.1, [3, 1.5, 2], 'success'],
    ['b', 1, [4, 0.1, Number.NaN], 'failure'],
    ['c', '=1+1', [Number.NaN], undefined],
  ]) {
    const run = root.child(name);
    run.hparams({ optimizer: { rate }, ...(name === 'a' && { constructor: true }) });
    for (const [step, loss] of losses.entries()) run.scalars({ loss, mAP: 1, score: -step }, step);
    if (outcome) run.outcome(outcome);
  }
  await root.close();
  return root.logDir;
}

describe('readRuns', () => {
  test('gives a row for each run', async () => {
    const [a, b, c, ...rest] = await readRuns(pathToFileURL(await sweep()));
    expect(a).toEqual({
      run: 'a',
      hparams: { 'optimizer.rate': 0.1, constructor: true },
      outcome: 'success',
      metrics: {
        loss: { last: 2, lastStep: 2, min: 1.5, max: 3, mode: 'min', best: 1.5, bestStep: 1 },
        mAP: { last: 1, lastStep: 2, min: 1, max: 1, mode: 'max', best: 1, bestStep: 0 },
        score: { last: -2, lastStep: 2, min: -2, max: -0 },
      },
    });
    expect(b).toMatchObject({
      outcome: 'failure',
      metrics: { loss: { last: Number.NaN, best: Math.fround(0.1) } },
    });
    expect([c.outcome, c.metrics.loss.best, rest]).toEqual([undefined, Number.NaN, []]);
  });

  test('takes modes, and refuses what it does not know', async () => {
    const root = await sweep();
    const [{ metrics }] = await readRuns(root, { modes: { score: 'min', loss: 'max' } });
    expect([metrics.score.best, metrics.loss.best]).toEqual([-2, 3]);
    await expect(readRuns(root, { modes: { score: 'up' } })).rejects.toThrow('modes.score');
    await expect(readRuns(root, { purge: true })).rejects.toThrow("unknown option 'purge'");
    await expect(readRuns(undefined)).rejects.toThrow('the path must be');
    await expect(readRuns(join(root, 'none'))).rejects.toMatchObject({ code: 'ERR_NOT_FOUND' });
  });
});

test('a trainer’s speed and memory are left out of the rows unless they are named', async () => {
  const writer = new SummaryWriter({ logDir: scratchDir() });
  writer.scalars({ 'perf/tensors/train': 7, 'train/perf/data_ms': 2, 'perf/accuracy': 1 }, 0);
  await writer.close();
  const tagsOf = async (options) =>
    Object.keys((await readRuns(writer.logDir, options))[0].metrics);
  expect(await tagsOf({})).toEqual(['perf/accuracy']);
  expect(await tagsOf({ modes: { 'train/perf/data_ms': 'min' } })).toEqual([
    'train/perf/data_ms',
    'perf/accuracy',
  ]);
  const { stdout } = await tfevents(
    'runs',
    writer.logDir,
    '--format=csv',
    '-t',
    'perf/tensors/train',
  );
  expect(stdout).toBe('run,outcome,last perf/tensors/train\n.,,7\n');
});

test('tfevents runs', async () => {
  const root = await sweep();
  const [table, csv, typo, unsure] = await Promise.all([
    tfevents('runs', root, '--sort', 'loss', '--tag', 'loss', 'score'),
    tfevents('runs', root, '--format', 'CSV', '--tag', 'score', '--min', 'score'),
    tfevents('runs', root, '--sort', 'los'),
    tfevents('runs', root, '--sort', 'score'),
  ]);
  expect(
    table.stdout,
  ).toBe(`run  outcome  constructor  optimizer.rate  best loss  last loss  last score
b    failure               1               0.1        NaN        -2
a    success  true         0.1             1.5        2          -2
c                          =1+1            NaN        NaN        0
`);
  expect(csv.stdout).toBe(`run,outcome,constructor,optimizer.rate,best score,last score
a,success,true,0.1,-2,-2
b,failure,,1,-2,-2
c,,,'=1+1,0,0
`);
  expect(typo).toMatchObject({ code: 1, stderr: expect.stringContaining("named 'los'") });
  expect(unsure).toMatchObject({ code: 1, stderr: expect.stringContaining('--min or --max') });
});

describe('after a resume', () => {
  test('every reader leaves out what was purged, unless it is asked for', async () => {
    const logDir = scratchDir();
    await logged(
      (writer) => {
        writer.hparams({ rate: 1 });
        for (const [step, loss] of [5, 4, 0, 0].entries()) writer.scalar('loss', loss, step);
        writer.text('note', 'lost', 3);
        writer.outcome('failure');
      },
      { logDir },
    );
    await logged((writer) => writer.scalar('loss', 3, 2), { logDir, purgeStep: 2 });

    expect((await readAll(logDir, {})).map(({ value }) => value)).toEqual([{ rate: 1 }, 5, 4, 3]);
    expect(await readAll(logDir, { purged: true })).toHaveLength(8);
    const [[shown], [all]] = await Promise.all([
      readRuns(logDir),
      readRuns(logDir, { purged: true }),
    ]);
    expect([shown.metrics.loss.best, shown.outcome]).toEqual([3, undefined]);
    expect([all.metrics.loss.best, all.outcome]).toEqual([0, 'failure']);
    const [exported, inspected, purged] = await Promise.all([
      tfevents('export', logDir),
      tfevents('inspect', logDir),
      tfevents('export', logDir, '--purged'),
    ]);
    expect(exported.stdout + inspected.stdout).not.toContain('note');
    expect(purged.stdout).toContain('note');
  });

  test('the points are those of a reader that erases as it goes', () => {
    const entry = fc.record({ tag: fc.constantFrom('a', 'a', 'b', 'START'), step: fc.nat(300) });
    return fc.assert(
      fc.asyncProperty(fc.array(fc.array(entry), { minLength: 1, maxLength: 4 }), async (files) => {
        const logDir = scratchDir();
        let kept = [];
        let [value, starts] = [0, 0];
        for (const [file, entries] of files.entries()) {
          const records = entries.map(({ tag, step }) => {
            if (tag === 'START') {
              if (starts++ > 0) kept = kept.filter((point) => point.step < step);
              return record({ step, sessionLog: { status: 1 } });
            }
            kept = kept.filter(
              (point) => point.file === file || point.tag !== tag || point.step < step,
            );
            kept.push({ file, tag, step, value: ++value });
            return record({ step, summary: { value: [{ tag, simpleValue: value }] } });
          });
          writeFileSync(join(logDir, `tfevents.${file}`), Buffer.concat(records));
        }
        expect((await readAll(logDir, {})).map(({ value }) => value)).toEqual(
          kept.map(({ value }) => value),
        );
      }),
    );
  });
});

test('one damaged run is reported, and costs the others nothing', async () => {
  const root = await sweep();
  const damaged = join(root, 'a', eventFiles(join(root, 'a'))[0]);
  appendFileSync(damaged, Buffer.alloc(16, 0xff));
  writeFileSync(
    `${damaged}~`,
    record({ step: 9, summary: { value: [{ tag: 'later', simpleValue: 1 }] } }),
  );
  mkdirSync(join(root, 'a0'));
  symlinkSync('loop', join(root, 'a0/loop'));

  for (const { code, stdout, stderr } of await Promise.all(
    ['inspect', 'export', 'runs'].map((name) => tfevents(name, root)),
  )) {
    expect([code, stderr.trim().split('\n')]).toEqual([1, [expect.stringContaining(damaged)]]);
    expect(stdout).toMatch(/later.*^(run )?c\b/ms);
  }
  expect((await readRuns(root)).map(({ error }) => error?.code)).toEqual([
    'ERR_CORRUPT_RECORD',
    undefined,
    undefined,
  ]);
  const runs = new Set();
  const read = async () => {
    for await (const { run } of readEvents(root)) runs.add(run);
  };
  await expect(read()).rejects.toThrow(damaged);
  expect([...runs]).toEqual(['a', 'b', 'c']);
});
