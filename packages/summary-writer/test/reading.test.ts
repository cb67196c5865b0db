import { appendFileSync, readFileSync, statSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { runNode, scratchDir } from '@pkg/harness';
import { frameRecord } from '@pkg/shared/records';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shortestFloat32 } from '../dist/cli/numbers.js';
import { eventFiles, logged, readAll } from './support';

const BIN = join(import.meta.dirname, '../bin/tfevents.js');

async function sample() {
  const logDir = scratchDir();
  await logged(
    (writer) => {
      const at = { wallTime: 5.5 };
      writer.scalar('loss', 0.31, 1, at);
      writer.scalar('loss', Number.NaN, 2, at);
      writer.scalar('=cmd,"x"\x1b', -1, 3, at);
      writer.text('notes', '+a\nb', 4, at);
      writer.child('val').histogram('h', [1], 5, at);
    },
    { logDir },
  );
  return { logDir, file: join(logDir, eventFiles(logDir)[0]) };
}

test('a truncated tail ends a file quietly', async () => {
  const { file } = await sample();
  truncateSync(file, statSync(file).size - 3);
  expect((await readAll(file)).map(({ step }) => step)).toEqual([1, 2, 3]);
});

test.each([
  [Buffer.alloc(16, 0xff), 'claims an absurd length'],
  [frameRecord(Uint8Array.of(1, 2, 3)).fill(9, 13, 14), 'has a bad checksum on its payload'],
  [frameRecord(Uint8Array.of(0x2a, 0x7f)), 'is not an event'],
])('damage %# is an error with the file and offset', async (bytes, damage) => {
  const { logDir, file } = await sample();
  const message = `${file}: the record at byte ${readFileSync(file).length} ${damage}`;
  appendFileSync(file, bytes);
  await expect(readAll(logDir)).rejects.toThrow(message);
  expect(await runNode([BIN, 'export', logDir])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  });
});

test('follows links to runs, but not in circles', async () => {
  const [{ logDir }, root] = [await sample(), scratchDir()];
  symlinkSync(join(logDir, 'val'), join(root, 'linked'));
  symlinkSync(root, join(root, 'loop'));
  symlinkSync(join(root, 'nowhere'), join(root, 'broken'));
  expect((await readAll(`${root}/`)).map(({ run }) => run)).toEqual(['linked']);
  await expect(readAll(join(root, 'nowhere'))).rejects.toMatchObject({ code: 'ERR_NOT_FOUND' });
});

test('tfevents inspect', async () => {
  expect((await runNode([BIN, 'inspect', (await sample()).logDir])).stdout).toBe(`run .
  kind    points  steps  last  tag
  scalar  2       1–2    NaN   loss
  scalar  1       3      -1    =cmd,"x"\\u001b
  text    1       4            notes

run val
  kind       points  steps  last  tag
  histogram  1       5            h

`);
});

test('tfevents export', async () => {
  const { logDir } = await sample();
  expect(
    (await runNode([BIN, 'export', logDir, '--format', 'CSV'])).stdout,
  ).toBe(`run,tag,step,wall_time,kind,value
.,loss,1,5.5,scalar,0.31
.,loss,2,5.5,scalar,NaN
.,"'=cmd,""x""\x1b",3,5.5,scalar,-1
.,notes,4,5.5,text,"'+a\nb"
`);
  const { stdout } = await runNode([
    BIN,
    'export',
    logDir,
    '--format',
    'jsonl',
    '--tag',
    'loss',
    'h',
  ]);
  expect(
    stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
  ).toEqual([
    { run: '.', tag: 'loss', step: 1, wallTime: 5.5, kind: 'scalar', value: 0.31 },
    { run: '.', tag: 'loss', step: 2, wallTime: 5.5, kind: 'scalar', value: 'NaN' },
    {
      run: 'val',
      tag: 'h',
      step: 5,
      wallTime: 5.5,
      kind: 'histogram',
      value: { buckets: [{ left: 1, right: 1, count: 1 }] },
    },
  ]);
  expect(await runNode([BIN, 'export', logDir, '--format', 'xml'])).toMatchObject({
    code: 1,
    stdout: '',
  });
});

test('exported floats read back the same, in at most nine digits', () =>
  fc.assert(
    fc.property(fc.float(), (value) => {
      expect(Math.fround(shortestFloat32(value))).toBe(value);
      if (!Number.isInteger(value))
        expect(Number(shortestFloat32(value).toPrecision(9))).toBe(shortestFloat32(value));
    }),
    { numRuns: 3000 },
  ));

test('tfevents names a mistyped tag, and the way to read a bucket', async () => {
  const { logDir } = await sample();
  const typo = await runNode([BIN, 'export', logDir, '--tag', 'loss', 'los']);
  expect(typo).toMatchObject({ code: 1, stderr: expect.stringContaining("named 'los';") });
  expect(typo.stdout).toContain('.,loss,2,5.5,scalar,NaN');
  expect((await runNode([BIN, 'inspect', 's3://bucket/run'])).stderr).toContain('s3-sync pull');
});
