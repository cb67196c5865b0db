import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import { afterEach, expect, test, vi } from 'vitest';
import { Lease } from '../../dist/run-directory/lease.js';
import { lockFile } from '../../dist/run-directory/lock-file.js';

const acquire = (directory) => Lease.acquire(lockFile(directory), directory);
const IN_USE = { code: 'ERR_IN_USE' };

/** A holder that has not renewed for a minute, as if its machine had slept. */
async function stalledHolder() {
  vi.useFakeTimers({ toFake: ['Date', 'setInterval', 'clearInterval'] });
  const directory = scratchDir();
  const holder = await acquire(directory);
  vi.setSystemTime(Date.now() + 60_000);
  return { directory, holder };
}

afterEach(() => vi.useRealTimers());

test('a stalled holder goes on if no other run has come', async () => {
  const { directory, holder } = await stalledHolder();
  await holder.renew();
  await holder.release();
  expect(readdirSync(directory)).toEqual([]);
});

test('a stalled holder that finds another stops for good, and leaves it the lease', async () => {
  const { directory, holder } = await stalledHolder();
  const rival = await acquire(directory);
  await expect(holder.renew()).rejects.toMatchObject(IN_USE);
  expect((await holder.lost).message).toContain(`has taken over ${directory}`);
  await holder.release();
  expect(readdirSync(directory)).toEqual(['.lock.tmp']);
  await rival.release();
  await expect(holder.renew()).rejects.toMatchObject(IN_USE);
});

test('a stalled holder stops if another run has come and gone', async () => {
  const { directory, holder } = await stalledHolder();
  await (await acquire(directory)).release();
  await expect(holder.renew()).rejects.toMatchObject(IN_USE);
});

test('a live holder writes a removed record again', async () => {
  const { directory, holder } = await stalledHolder();
  await holder.renew();
  rmSync(join(directory, '.lock.tmp'));
  await holder.renew();
  expect(readdirSync(directory)).toEqual(['.lock.tmp']);
});

test('a record that names no holder is taken over', async () => {
  const directory = scratchDir();
  writeFileSync(join(directory, '.lock.tmp'), '{}');
  await (await acquire(directory)).release();
  expect(readdirSync(directory)).toEqual([]);
});
