import { randomBytes } from 'node:crypto';
import { appendFileSync, readdirSync, renameSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { ListMultipartUploadsCommand } from '@aws-sdk/client-s3';
import { hasConda, type SeenRequest, scratchDir, startProcess, waitFor } from '@pkg/harness';
import { list, type Progress, pull, push } from '@pkg/s3-sync';
import { describe, expect, it } from 'vitest';
import {
  BIN,
  digests,
  EVENTS,
  eventBytes,
  isPut,
  MIB,
  readTree,
  setUp,
  stepsIn,
  useMinio,
  writeTree,
} from './support.js';

const DENIED = { status: 403, code: 'AccessDenied' };
const last = ['manifest.json'];
const nameOf = ({ path }: SeenRequest) => path.replace(/^.*?\/run\//, '');
const paths = async (url: string) => (await list(url)).map(({ path }) => path);

describe.runIf(hasConda())('whole files', () => {
  const server = useMinio();

  async function openUploads(Bucket: string, path: string) {
    const command = new ListMultipartUploadsCommand({ Bucket, Prefix: `run/${path}` });
    return (await server.minio.client.send(command)).Uploads ?? [];
  }

  it('carries any name, under any form of URL', async () => {
    const { bucket, dir } = await setUp(server.minio);
    const names = [
      'a b+c%20d.txt',
      'прогон/損失 😀.tsv',
      'q?x=1&y#z',
      'tab\tline\n\u0001',
      'a.0000000000000007',
    ];
    writeTree(dir, {
      ...Object.fromEntries(names.map((name) => [name, name])),
      empty: '',
      'empty.log': '',
    });
    for (const [to, from] of [
      ['', '/'],
      ['/é +%41/', '/é +%41'],
      ['/x//y', '/x/y/'],
    ]) {
      await push(`${dir}/`, `s3://${bucket}${to}`);
      const copy = join(scratchDir(), 'new/folder');
      await pull(`S3://${bucket}${from}`, copy);
      expect(readTree(copy)).toEqual(readTree(dir));
    }
    expect(await list(`s3://${bucket}/é`)).toEqual([]);
  });

  it('sends a large file in parts, reports progress, and knows it again without a download', async () => {
    const run = await setUp(server.minio);
    writeTree(run.dir, { 'weights.bin': randomBytes(17 * MIB) });
    const seen: Progress[] = [];
    await push(run.dir, run.url, { onProgress: (progress) => seen.push(progress) });
    expect(seen).toHaveLength(3);
    expect(seen.at(-1)).toEqual({ files: 1, bytes: 17 * MIB, totalBytes: 17 * MIB });
    await push(await run.pulled(), run.url, { endpoint: run.endpoint });
    expect(run.proxy.requests).toHaveLength(1);
  });

  it('sends each part once, and leaves none behind, when answers are lost', async () => {
    const run = await setUp(server.minio);
    writeTree(run.dir, { 'weights.bin': randomBytes(9 * MIB) });
    let posts = 0;
    run.proxy.faults = ({ method }) =>
      method === 'POST' && ++posts % 2 ? 'lose-answer' : undefined;
    await push(run.dir, run.url, { endpoint: run.endpoint });
    expect(run.proxy.requests.filter(isPut)).toHaveLength(2);
    expect(await openUploads(run.bucket, 'weights.bin')).toEqual([]);
    await run.expectMirrored();
  });

  it('aborts an upload that fails or is cancelled', async () => {
    const run = await setUp(server.minio);
    const { endpoint } = run;
    writeTree(run.dir, { 'weights.bin': randomBytes(9 * MIB) });
    run.proxy.inject([DENIED], isPut);
    await expect(push(run.dir, run.url, { endpoint })).rejects.toThrow('need s3:PutObject');
    expect(await openUploads(run.bucket, 'weights.bin')).toEqual([]);

    const cancel = new AbortController();
    run.proxy.faults = (request) => (isPut(request) ? (cancel.abort() ?? 'hang') : undefined);
    await expect(push(run.dir, run.url, { endpoint, signal: cancel.signal })).rejects.toThrow(
      'aborted',
    );
    expect(await openUploads(run.bucket, 'weights.bin')).toEqual([]);
  });

  it('sends `last` files after all else in their folder, and not at all if something fails', async () => {
    const run = await setUp(server.minio);
    const names = [
      'a/manifest.json',
      'a/z/manifest.json',
      'a/z/w',
      'a/x.log',
      'b/manifest.json',
      'b/w',
    ];
    writeTree(run.dir, Object.fromEntries(names.map((name) => [name, name])));
    run.proxy.faults = (request) => (nameOf(request) === 'b/w' ? DENIED : undefined);
    await expect(push(run.dir, run.url, { endpoint: run.endpoint, last })).rejects.toThrow('b/w');
    const sent = run.proxy.requests.filter(isPut).map(nameOf);
    expect(sent.slice(3)).toEqual(['a/z/manifest.json', 'a/manifest.json']);
  });

  it('leaves out `.tmp` names and links to folders, and follows links to files', async () => {
    const run = await setUp(server.minio);
    writeTree(run.dir, { 'a.tmp': '1', 'c/1.tmp/w': '2' });
    symlinkSync('.', join(run.dir, 'loop'));
    symlinkSync('a.tmp', join(run.dir, 'link'));
    expect((await push(run.dir, run.url)).notes).toEqual([
      expect.stringContaining('loop is left out'),
    ]);
    renameSync(join(run.dir, 'c/1.tmp'), join(run.dir, 'c/1'));
    expect(await paths(run.url)).toEqual(['link']);
    await push(run.dir, run.url);
    expect(await paths(run.url)).toEqual(['c/1/w', 'link']);
  });

  it('has the timer wait for a file that is still being written', async () => {
    const run = await setUp(server.minio);
    writeTree(run.dir, { done: '1', growing: '' });
    utimesSync(join(run.dir, 'done'), 1, 1);
    const writing = setInterval(() => appendFileSync(join(run.dir, 'growing'), 'x'), 5);
    run.proxy.faults = () => void appendFileSync(join(run.dir, 'growing'), 'x');
    const mirror = await run.openMirror({ intervalMs: 50 });
    await waitFor('the finished file', async () => (await paths(run.url)).length > 0);
    expect(await paths(run.url)).toEqual(['done']);
    clearInterval(writing);
    run.proxy.faults = undefined;
    await waitFor('the other', async () => (await paths(run.url)).length > 1);
    await run.expectMirrored();
    await mirror.close();
    expect(run.errors).toEqual([]);
  });

  it('removes after uploading, `last` files first, never events, and tries a failure again', async () => {
    const run = await setUp(server.minio);
    writeTree(run.dir, {
      'c/1/a': '1',
      'c/1/manifest.json': '1',
      'c/1/x.log': '1',
      'c/10/a': '1',
      [`c/1/${EVENTS}`]: await eventBytes(1),
    });
    const mirror = await run.openMirror({ last });
    await mirror.sync();
    rmSync(join(run.dir, 'c/1'), { recursive: true });
    writeTree(run.dir, { 'c/2/a': '2' });
    const deletions = () =>
      run.proxy.requests.filter(({ method }) => method === 'DELETE').map(nameOf);

    run.proxy.faults = (request) => (isPut(request) ? DENIED : undefined);
    await expect(mirror.sync('c/1/')).rejects.toThrow('s3:PutObject');
    expect(deletions()).toEqual([]);
    run.proxy.faults = ({ method }) => (method === 'DELETE' ? DENIED : undefined);
    await expect(mirror.sync()).rejects.toThrow('s3:DeleteObject');
    expect(deletions()).toEqual(['c/1/manifest.json']);
    run.proxy.faults = undefined;
    await expect(mirror.sync('..')).rejects.toThrow('inside the mirrored directory');
    await mirror.sync('c/10');
    await mirror.close();
    expect(Object.keys(await run.objects())).toEqual([`c/1/${EVENTS}`, 'c/10/a', 'c/2/a']);
  });

  it('copes with a checkpoint that is pruned in mid-upload', async () => {
    const run = await setUp(server.minio);
    const mirror = await run.openMirror({ last });
    await mirror.sync();
    writeTree(run.dir, { 'c/1/w': randomBytes(9 * MIB), 'c/1/manifest.json': '1' });
    run.proxy.faults = ({ method }) => {
      if (method !== 'POST') return undefined;
      writeTree(run.dir, { 'c/2/w': '2', 'c/2/manifest.json': '2' });
      rmSync(join(run.dir, 'c/1'), { recursive: true });
      return undefined;
    };
    await mirror.sync();
    await mirror.close();
    expect(await paths(run.url)).toEqual(['c/2/manifest.json', 'c/2/w']);
    expect(await openUploads(run.bucket, 'c/1/w')).toEqual([]);
    expect(run.errors).toEqual([]);
  });

  describe('on a used prefix', () => {
    it('keeps what it replaces or removes of another directory, and only that', async () => {
      const run = await setUp(server.minio);
      await push(
        writeTree(scratchDir(), { 'a +%é': 'old', 'c/1': 'old', same: '1', other: '1' }),
        run.url,
      );
      const mirror = await run.openMirror({}, writeTree(run.dir, { 'a +%é': 'new', same: '1' }));
      await mirror.sync('c');
      writeTree(run.dir, { 'a +%é': 'newer', same: 'changed' });
      await mirror.close();
      expect(readTree(await run.pulled())).toEqual({
        'a +%é': 'newer',
        same: 'changed',
        other: '1',
      });
      expect(run.errors).toHaveLength(1);
      const kept = run.errors[0].message.replace(/^.* /, '');
      expect(readTree(await run.pulled(kept))).toEqual({ 'a +%é': 'old', 'c/1': 'old' });
    });

    it('gives a different log its name, and stores a different event file beside its namesake', async () => {
      const run = await setUp(server.minio);
      await push(
        writeTree(scratchDir(), { 'train.log': 'first\n', [EVENTS]: await eventBytes(2) }),
        run.url,
      );
      await push(
        writeTree(run.dir, { 'train.log': 'second\n', [EVENTS]: await eventBytes(2, 0, 2) }),
        run.url,
      );
      appendFileSync(join(run.dir, 'train.log'), 'more\n');
      await push(run.dir, run.url);
      const copy = await run.pulled();
      expect(readTree(copy)['train.log']).toBe('second\nmore\n');
      expect(await run.replaced()).toEqual([['train.log', 'first\n']]);
      expect(await stepsIn(copy)).toEqual([0, 1, 2, 3]);
      expect(await push(copy, run.url)).toMatchObject({ files: 0 });
    });

    it('puts history in its place and news last, and pulls neither twice', async () => {
      const run = await setUp(server.minio);
      await run.putObject(EVENTS, await eventBytes(1, 0, 1));
      const [history, news] = ['events.out.tfevents.10', 'events.out.tfevents.11'];
      writeTree(run.dir, { [history]: await eventBytes(1), [news]: await eventBytes(1, 0, 2) });
      utimesSync(join(run.dir, history), 1, 1);
      await push(run.dir, run.url);
      expect(await paths(run.url)).toEqual([history, EVENTS, `${EVENTS}~000001~${news}`]);
      await pull(run.url, run.dir);
      expect((await stepsIn(run.dir)).sort()).toEqual([0, 1, 2]);
    });
  });

  describe('pull', () => {
    it('adds to a directory and overwrites nothing in it', async () => {
      const run = await setUp(server.minio);
      const stored = {
        new: '1',
        same: '1',
        other: '1',
        'behind.log': 'abc',
        'ahead.log': 'abc',
        'other.log': 'abc',
      };
      await push(writeTree(scratchDir(), stored), run.url);
      const local = { same: '1', other: '2', 'ahead.log': 'abcd', 'other.log': 'x' };
      writeTree(run.dir, { ...local, 'behind.log': 'a' });
      await expect(pull(run.url, run.dir)).rejects.toMatchObject({
        code: 'ERR_CONFLICT',
        message: expect.stringMatching(/^2 files failed:\n.*other differs.*\n.*other.log differs/),
      });
      expect(readTree(run.dir)).toEqual({ ...stored, ...local });
    });

    it('takes only what `include` chooses, and outlasts a broken download', async () => {
      const run = await setUp(server.minio);
      await push(writeTree(run.dir, { 'a/w': randomBytes(9 * MIB) }), run.url);
      await run.putObject('b/w', 'b');
      await run.putObject('a/folder/', Buffer.alloc(0));
      let count = 0;
      run.proxy.faults = () => (++count % 2 ? 'cut-answer' : undefined);
      const copy = scratchDir();
      await pull(run.url, copy, {
        endpoint: run.endpoint,
        include: (path) => path.startsWith('a/'),
      });
      expect(digests(copy)).toEqual(digests(run.dir));
    });

    it('deletes the drafts of a pull that was killed, and not those of one that is running', async () => {
      const run = await setUp(server.minio);
      await push(writeTree(scratchDir(), { 'a/w': '1' }), run.url);
      writeTree(run.dir, { 'a/mine.tmp': '' });
      const names = () => readdirSync(join(run.dir, 'a'));
      run.proxy.faults = ({ path }) => (path.endsWith('/w') ? 'hang' : undefined);
      const stuck = startProcess(process.execPath, [
        BIN,
        'pull',
        run.url,
        run.dir,
        '--endpoint',
        run.endpoint,
      ]);
      await waitFor('the draft', () => names().length === 2);
      await pull(run.url, run.dir);
      expect(names()).toHaveLength(3);
      stuck.child.kill('SIGKILL');
      await stuck.finished;
      await pull(run.url, run.dir);
      expect(names()).toEqual(['mine.tmp', 'w']);
    });

    it('does not write through a link', async () => {
      const run = await setUp(server.minio);
      await push(
        writeTree(scratchDir(), { 'out/deep/a': '1', dangling: '1', 'a.log': 'ab' }),
        run.url,
      );
      const outside = writeTree(scratchDir(), { 'a.log': 'a' });
      symlinkSync(outside, join(run.dir, 'out'));
      for (const name of ['dangling', 'a.log'])
        symlinkSync(join(outside, name), join(run.dir, name));
      await expect(pull(run.url, run.dir)).rejects.toThrow('3 files failed');
      expect(readTree(outside)).toEqual({ 'a.log': 'a' });
    });
  });
});
