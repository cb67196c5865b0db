import { createHash, randomBytes } from 'node:crypto';
import {
  appendFileSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { type Fault, hasConda, scratchDir, waitFor } from '@pkg/harness';
import { list, pull, push, s3Mirror } from '@pkg/s3-sync';
import { SummaryWriter } from '@pkg/summary-writer';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  digests,
  EVENTS,
  eventBytes,
  isPut,
  KIB,
  MIB,
  range,
  readTree,
  setUp,
  useMinio,
  writeTree,
} from './support.js';

const DENIED = { status: 403, code: 'AccessDenied' };

describe.runIf(hasConda())('files that change', () => {
  const server = useMinio();

  describe.each(['a mirror', 'one push after another'])('under %s', (how) => {
    async function start() {
      const run = await setUp(server.minio);
      const mirror = how === 'a mirror' ? await run.openMirror() : undefined;
      const sync = () => mirror?.sync() ?? push(run.dir, run.url, { endpoint: run.endpoint });
      return { ...run, sync, close: () => mirror?.close() };
    }

    it('a log that is rewritten holds its newest content, at a fixed cost, and none is lost', async () => {
      const run = await start();
      const costs: number[] = [];
      for (const epoch of range(8)) {
        writeTree(run.dir, { 'a.jsonl': `{"epoch":${epoch}}\n` });
        await run.sync();
        costs.push(run.proxy.requests.splice(0).length);
      }
      await run.close();
      expect(Math.max(...costs)).toBeLessThanOrEqual(4);
      await run.expectMirrored();
      expect(await run.replaced()).toEqual(
        range(7).map((epoch) => ['a.jsonl', `{"epoch":${epoch}}\n`]),
      );
    });

    it('so does one that is cut back, emptied or rotated', async () => {
      const run = await start();
      const path = join(run.dir, 'a.log');
      for (const change of [
        () => appendFileSync(path, randomBytes(MIB)),
        () => appendFileSync(path, 'a second segment'),
        () => truncateSync(path, MIB + 1),
        () => truncateSync(path, 10),
        () => truncateSync(path, 0),
        () => appendFileSync(path, 'again'),
        () => [renameSync(path, `${path}.1`), writeFileSync(path, 'new')],
      ]) {
        change();
        await run.sync();
        await run.expectMirrored();
      }
      await run.close();
    });

    it.each(['a.jsonl', 'a.csv'])('one early byte of %s is enough', async (name) => {
      const run = await start();
      const path = join(run.dir, name);
      for (const size of [3 * MIB, KIB]) {
        appendFileSync(path, Buffer.alloc(size));
        await run.sync();
      }
      const changed = (extra = '') => {
        const bytes = readFileSync(path);
        bytes[5]++;
        return Buffer.concat([bytes, Buffer.from(extra)]);
      };
      for (const change of [
        () => [writeFileSync(`${path}.tmp`, changed()), renameSync(`${path}.tmp`, path)],
        () => writeFileSync(path, changed('longer')),
        () => [writeFileSync(path, changed()), utimesSync(path, 1, 1)],
        () => [writeFileSync(path, changed()), utimesSync(path, 1, 1)],
      ]) {
        change();
        await run.sync();
        await run.expectMirrored();
        appendFileSync(path, 'x');
        await run.sync();
      }
      await run.close();
    });

    it.each(['out', 'out.log'])(
      'the file %s may become a folder, and a file again',
      async (name) => {
        const run = await start();
        for (const files of [
          { [name]: '1' },
          { [`${name}/a/b`]: '2', [`${name}/c.log`]: '3' },
          { [name]: '4' },
        ]) {
          rmSync(join(run.dir, name), { recursive: true, force: true });
          writeTree(run.dir, files);
          await run.sync();
          await run.expectMirrored();
        }
        await run.close();
        expect((await run.replaced()).map(([, text]) => text)).toEqual(['1', '2', '3']);
      },
    );

    it('a CSV that grows all the time goes up at linear cost, and ends as one object', async () => {
      const run = await start();
      const path = join(run.dir, 'gpu.csv');
      writeFileSync(path, randomBytes(8 * MIB + KIB));
      run.proxy.faults = () => void appendFileSync(path, randomBytes(KIB));
      for (const _ of range(10)) await run.sync();
      run.proxy.faults = undefined;
      await run.sync();
      await run.expectMirrored();
      await run.close();
      expect(await run.objects()).toEqual({ 'gpu.csv': statSync(path).size });
      await run.expectMirrored();
      expect(run.sent()).toBeLessThan(9 * MIB);
    });
  });

  it('sends a file that never rests on the timer, and a second pull adds to the first', async () => {
    const run = await setUp(server.minio);
    const path = join(run.dir, 'gpu.csv');
    writeFileSync(path, randomBytes(2 * MIB));
    const appending = setInterval(() => appendFileSync(path, 'x'), 5);
    const mirror = await run.openMirror({ intervalMs: 200 });
    await waitFor('a segment', async () => Object.keys(await run.objects()).length > 1).finally(
      () => clearInterval(appending),
    );
    const copy = await run.pulled();
    appendFileSync(path, 'the end');
    await mirror.close();
    await pull(run.url, copy);
    expect(digests(copy)).toEqual(digests(run.dir));
    expect(run.errors).toEqual([]);
  });

  it('finds a change in the middle of a long log that also grew, at the latest when it closes', async () => {
    const run = await setUp(server.minio);
    const mirror = await run.openMirror();
    const path = join(run.dir, 'a.log');
    for (const size of [8 * MIB, KIB, 8 * MIB, KIB, MIB, KIB]) {
      appendFileSync(path, Buffer.alloc(size));
      await mirror.sync();
    }
    const bytes = Buffer.alloc(statSync(path).size + 1);
    bytes[16.5 * MIB] = 1;
    writeFileSync(path, bytes);
    await mirror.close();
    await run.expectMirrored();
  });

  it('sees at once that a large file has changed its header as it grew', async () => {
    const run = await setUp(server.minio);
    const mirror = await run.openMirror();
    const bytes = Buffer.alloc(25 * MIB);
    for (const step of [0, 1, 2]) {
      if (step === 2) bytes[0]++;
      writeTree(run.dir, { 'a.h5': bytes.subarray(0, 24 * MIB + step) });
      await mirror.sync();
    }
    await run.expectMirrored();
    await mirror.close();
  });

  it('sends a busy file that changes in place only as often as it grows by a share of itself', async () => {
    const run = await setUp(server.minio);
    const path = join(run.dir, 'a.db');
    const versions = () =>
      run.proxy.requests.filter((each) => isPut(each) && each.path.endsWith('/run/a.db'));
    writeFileSync(path, randomBytes(MIB));
    const writing = setInterval(() => {
      writeFileSync(path, randomBytes(8), { flag: 'r+' });
      appendFileSync(path, randomBytes(32 * KIB));
    }, 100);
    const mirror = await run.openMirror({ intervalMs: 50 });
    await waitFor('three versions', () => versions().length >= 3).finally(() =>
      clearInterval(writing),
    );
    const [first, second, third] = versions().map(({ bytes }) => bytes);
    expect(Math.min(second / first, third / second)).toBeGreaterThanOrEqual(7 / 6);
    await mirror.close();
    await run.expectMirrored();
  });

  it('finishes a growing file with credentials that may not delete', async () => {
    const run = await setUp(server.minio);
    run.proxy.faults = ({ method }) => (method === 'DELETE' ? DENIED : undefined);
    for (const _ of ['run', 'restart']) {
      const mirror = await run.openMirror();
      for (const size of [MIB, KIB]) {
        appendFileSync(join(run.dir, 'gpu.csv'), randomBytes(size));
        await mirror.sync();
      }
      await mirror.close();
      await run.expectMirrored();
    }
    expect(run.errors[0].message).toMatch(/gpu.csv is whole.*need s3:DeleteObject/);
  });

  it.each([
    ['a.log', MIB],
    ['a.csv', MIB],
    ['a.txt', KIB],
  ])('mends %s when a request for its old version has landed late', async (name, size) => {
    const run = await setUp(server.minio);
    const mirror = await run.openMirror({}, writeTree(run.dir, { [name]: randomBytes(size) }));
    await mirror.sync();
    run.proxy.inject(['late'], isPut);
    appendFileSync(join(run.dir, name), 'old');
    await mirror.sync();
    writeTree(run.dir, { [name]: randomBytes(size) });
    // Until it has rested, a file is looked at again in any case.
    await waitFor('a rest', () => Date.now() - statSync(join(run.dir, name)).ctimeMs > 100);
    await mirror.sync();
    await run.proxy.deliverLate();
    expect(digests(await run.pulled())).not.toEqual(digests(run.dir));
    await mirror.close();
    await run.expectMirrored();
  });

  it('leaves a log alone for an old copy of it from elsewhere', async () => {
    const run = await setUp(server.minio);
    await push(writeTree(run.dir, { 'a.log': 'one two' }), run.url);
    expect(await push(writeTree(scratchDir(), { 'a.log': 'one' }), run.url)).toMatchObject({
      files: 0,
    });
    await run.expectMirrored();
  });

  it('pulls the new version of a file that is replaced under the pull', async () => {
    const run = await setUp(server.minio);
    await push(writeTree(run.dir, { 'a.log': 'the old one' }), run.url);
    run.proxy.faults = async ({ path }) => {
      if (path.endsWith('a.log')) await push(writeTree(run.dir, { 'a.log': 'new' }), run.url);
      return undefined;
    };
    const copy = scratchDir();
    await pull(run.url, copy, { endpoint: run.endpoint });
    expect(readTree(copy)).toEqual({ 'a.log': 'new' });
  });

  it('pulls what the first release stored, and carries it on', async () => {
    const run = await setUp(server.minio);
    const [log, csv, events] = [randomBytes(MIB + KIB), randomBytes(2 * MIB), await eventBytes(2)];
    const others = {
      'a.csv': csv,
      'a.csv.0000000002097152': 'a file',
      [EVENTS]: events,
      'b.log': 'first',
      'b~2.log': 'second',
    };
    const objects = {
      ...others,
      'a.log': log.subarray(0, MIB),
      'a.log.0000000001048576': log.subarray(MIB),
    };
    for (const [key, body] of Object.entries(objects)) await run.putObject(key, body);
    await pull(run.url, run.dir);
    expect(digests(run.dir)).toEqual(digests(writeTree(scratchDir(), { ...others, 'a.log': log })));

    const mirror = await run.openMirror();
    for (const name of ['a.csv', 'a.log', 'b~2.log']) appendFileSync(join(run.dir, name), 'more');
    appendFileSync(join(run.dir, EVENTS), events);
    await mirror.sync();
    expect(run.sent()).toBeLessThan(4 * KIB);
    await run.expectMirrored();
    await mirror.close();
    expect(run.errors).toEqual([]);
  });

  it.each(['sync', 'close'])("a child's %s() covers only its own folder", async (method) => {
    const run = await setUp(server.minio);
    const mirror = s3Mirror(run.url, { intervalMs: 3_600_000, exclude: ['private/'] });
    const writer = new SummaryWriter({ logDir: run.dir, mirror });
    await writer.sync();
    writeTree(run.dir, { 'other.txt': '', 'trial/1/notes.txt': '', 'private/1/notes.txt': '' });
    await Promise.all(['trial/1', 'private/1'].map((name) => writer.child(name)[method]()));
    expect((await list(run.url)).map(({ path }) => path.replace(/events.*/, 'events'))).toEqual([
      'events',
      'trial/1/events',
      'trial/1/notes.txt',
    ]);
    await writer.close();
    expect(await list(run.url)).toHaveLength(4);
  });

  it('pulls the directory after any file operations, faults and restarts', async () => {
    const name = fc.constantFrom(
      'a.log',
      'a.log',
      'b.jsonl',
      'c.csv',
      'c.csv',
      'd',
      'd/e.log',
      'a.log/f.csv',
    );
    const operation = fc.record({
      kind: fc.constantFrom(
        'append',
        'append',
        'append',
        'rewrite',
        'edit',
        'truncate',
        'rename',
        'delete',
      ),
      name,
      other: name,
      size: fc.oneof(fc.nat(200), fc.nat(200), fc.integer({ min: MIB, max: MIB + KIB })),
    });
    const fault = fc.constantFrom<Fault | undefined>(
      undefined,
      undefined,
      undefined,
      503,
      'reset',
      'lose-answer',
      DENIED,
    );
    const round = fc.record({
      operations: fc.array(operation, { minLength: 1, maxLength: 4 }),
      faults: fc.array(fault, { maxLength: 6 }),
      next: fc.constantFrom('sync', 'sync', 'sync', 'restart'),
    });

    const check = async (rounds) => {
      const run = await setUp(server.minio);
      const denied = (error: Error) => void expect(error.message).toMatch(/denied/);
      const everHeld = new Set<string>();
      let count = 0;
      const bytes = (size: number) =>
        Buffer.alloc(size, createHash('sha1').update(`${count++}`).digest());
      let mirror = await run.openMirror();
      for (const { operations, faults, next } of rounds) {
        for (const each of operations) apply(run.dir, each, bytes(each.size));
        for (const path of Object.keys(readTree(run.dir, 'latin1'))) everHeld.add(path);
        run.proxy.inject(faults);
        // A path that the directory still holds is never removed, so all can be named.
        const isWhole = await mirror.sync(...everHeld).then(() => true, denied);
        if (isWhole) expect(settled(await run.pulled())).toEqual(settled(run.dir));
        if (next === 'restart') {
          await mirror.close().catch(denied);
          mirror = await run.openMirror();
        }
      }
      run.proxy.faults = undefined;
      await mirror.sync().catch(denied);
      await mirror.sync(...everHeld);
      await mirror.close();
      await run.expectMirrored();
      run.proxy.stop();
    };
    await fc.assert(fc.asyncProperty(fc.array(round, { minLength: 5, maxLength: 10 }), check), {
      numRuns: 8,
      endOnFailure: true,
    });
  });
});

/** A new log that is empty waits for the last sync. */
const settled = (dir: string) => digests(dir).filter((line) => !/\.(log|jsonl) 0 /.test(line));

/** Does one operation to a file, and first deletes whatever is in the way of its name. */
function apply(dir: string, { kind, name, other, size }, bytes: Buffer) {
  const prepare = (given: string) => {
    const path = join(dir, given);
    if (statSync(dirname(path), { throwIfNoEntry: false })?.isFile()) rmSync(dirname(path));
    mkdirSync(dirname(path), { recursive: true });
    if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) rmSync(path, { recursive: true });
    appendFileSync(path, '');
    return path;
  };
  const path = prepare(name);
  const held = readFileSync(path);
  if (kind === 'append') appendFileSync(path, bytes);
  if (kind === 'rewrite') writeFileSync(path, bytes);
  if (kind === 'edit') writeFileSync(path, held.fill(size, 0, Math.min(1, held.length)));
  if (kind === 'truncate') truncateSync(path, Math.max(0, held.length - size));
  if (kind === 'delete') rmSync(path);
  if (kind === 'rename') {
    renameSync(path, join(dir, 'moving.tmp'));
    renameSync(join(dir, 'moving.tmp'), prepare(other));
  }
}
