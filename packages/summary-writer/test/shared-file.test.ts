import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import { frameRecord } from '@pkg/shared/records';
import { expect, test } from 'vitest';
import { SharedFile } from '../dist/sidecar/shared-file.js';

const [ours, theirs] = ['ours', 'the other thread’s'].map((text) => frameRecord(Buffer.from(text)));

function open() {
  const directory = scratchDir();
  return { file: new SharedFile(directory, 'file'), path: join(directory, 'file') };
}

test('follows the whole records of another thread, even those that slip in before a write', () => {
  const { file, path } = open();
  appendFileSync(path, theirs);
  expect(file.canAppend()).toBe(true);
  appendFileSync(path, theirs);
  expect(file.append([ours, ours])).toBe(2 * ours.length);
  expect([file.canAppend(), file.append([ours])]).toEqual([true, ours.length]);
  expect(readFileSync(path)).toEqual(Buffer.concat([theirs, theirs, ours, ours, ours]));
});

test.each([1, 12, theirs.length - ours.length, theirs.length - 1])(
  'counts nothing as written that came after %i bytes of a record',
  (count) => {
    const [before, meanwhile] = [open(), open()];
    expect(meanwhile.file.canAppend()).toBe(true);
    for (const { path } of [before, meanwhile]) appendFileSync(path, theirs.subarray(0, count));
    expect(before.file.canAppend()).toBe(false);
    expect([meanwhile.file.append([ours]), meanwhile.file.canAppend()]).toEqual([0, false]);
  },
);
