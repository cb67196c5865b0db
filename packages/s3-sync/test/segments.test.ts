import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteObjectCommand, GetObjectCommand } from '@aws-sdk/client-s3';
import { type Fault, hasConda, scratchDir, waitFor } from '@pkg/harness';
import { list, pull, push } from '@pkg/s3-sync';
import { readRecordBatches } from '@pkg/shared/event-files';
import { frameRecord } from '@pkg/shared/records';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { EVENTS, isPut, KIB, MIB, range, replay, setUp, useMinio, writeTree } from './support.js';

/** A record that is `size` bytes long with its framing. */
const record = (size: number) => frameRecord(randomBytes(size - 16));
const records = (count: number, size: number) =>
  Buffer.concat(range(count).map(() => record(size)));
const at = (start: number, name = EVENTS) => `${name}.${String(start).padStart(16, '0')}`;

describe.runIf(hasConda())('rolling segments', () => {
  const server = useMinio();

  /** A prefix that holds three segments of 1 MiB, 1 MiB and 1 KiB. */
  async function segmented() {
    const run = await setUp(server.minio);
    const mirror = await run.openMirror();
    for (const size of [MIB, KIB, MIB - KIB, KIB]) {
      appendFileSync(join(run.dir, EVENTS), record(size));
      await mirror.sync();
    }
    await mirror.close();
    return run;
  }

  it('starts a segment at 1 MiB, names it by its offset, and folds it into its file', async () => {
    const run = await segmented();
    expect(await run.objects()).toEqual({ [EVENTS]: MIB, [at(MIB)]: MIB, [at(2 * MIB)]: KIB });
    expect(await list(run.url)).toEqual([{ path: EVENTS, size: 2 * MIB + KIB }]);
    await run.expectMirrored();
  });

  it('lengthens a segment while the new bytes are over a sixth of it, up to 32 MiB', async () => {
    const run = await setUp(server.minio);
    for (const count of [2, 1, 31]) {
      appendFileSync(join(run.dir, EVENTS), records(count, MIB));
      await push(run.dir, run.url);
    }
    expect(await run.objects()).toEqual({ [EVENTS]: 32 * MIB, [at(32 * MIB)]: 2 * MIB });
  });

  it('sends whole records only, and makes no request while nothing changes', async () => {
    const run = await setUp(server.minio);
    writeTree(run.dir, { 'notes.txt': 'a', 'train.log': 'b', 'empty.log': '' });
    replay(join(run.dir, EVENTS), records(3, 100))(250);
    const mirror = await run.openMirror();
    await mirror.sync();
    expect((await run.objects())[EVENTS]).toBe(200);
    const before = run.proxy.requests.length;
    await mirror.sync();
    await mirror.sync();
    expect(run.proxy.requests).toHaveLength(before);
    await mirror.close();
  });

  it('sends a growing log at linear cost', async () => {
    const run = await setUp(server.minio);
    const mirror = await run.openMirror();
    for (const _ of range(50)) {
      appendFileSync(join(run.dir, 'metrics.jsonl'), randomBytes(200 * KIB));
      await mirror.sync();
    }
    await mirror.close();
    const sent = run.proxy.requests.reduce((sum, { bytes }) => sum + bytes, 0);
    expect(sent).toBeLessThan(4 * 50 * 200 * KIB);
    await run.expectMirrored();
  });

  it("has an older file's tail acknowledged before the next key is made", async () => {
    const run = await setUp(server.minio);
    writeTree(run.dir, { [EVENTS]: record(100), [`${EVENTS}1`]: record(100) });
    run.proxy.inject([503, 503], isPut);
    await push(run.dir, run.url, { endpoint: run.endpoint });
    const names = run.proxy.requests.filter(isPut).map(({ path }) => path.split('/').at(-1));
    expect(names).toEqual([EVENTS, EVENTS, EVENTS, `${EVENTS}1`]);
  });

  it('never shrinks an object for a directory that is behind', async () => {
    const run = await segmented();
    const before = await run.objects();
    truncateSync(join(run.dir, EVENTS), MIB + KIB);
    expect(await push(run.dir, run.url)).toMatchObject({ files: 0 });
    expect(await run.objects()).toEqual(before);
  });

  it('carries on from what another push sent meanwhile', async () => {
    const run = await setUp(server.minio);
    const mirror = await run.openMirror();
    const other = () => push(run.dir, run.url);
    for (const [size, sync] of [
      [MIB, mirror.sync],
      [MIB, other],
      [KIB, mirror.sync],
      [MIB, other],
      [KIB, other],
      [MIB, mirror.close],
    ] as const) {
      appendFileSync(join(run.dir, EVENTS), record(size));
      await sync();
    }
    await run.expectMirrored();
  });

  it('does not retry an old upload over a longer one', async () => {
    const run = await setUp(server.minio);
    writeTree(run.dir, { [EVENTS]: record(100) });
    run.proxy.faults = async (request) => {
      if (!isPut(request)) return undefined;
      run.proxy.faults = undefined;
      appendFileSync(join(run.dir, EVENTS), record(100));
      await push(run.dir, run.url);
      return 503;
    };
    await push(run.dir, run.url, { endpoint: run.endpoint });
    expect(await run.objects()).toEqual({ [EVENTS]: 200 });
  });

  it('is not shrunk by an upload that arrives after a restart', async () => {
    const run = await setUp(server.minio);
    for (const _ of ['creating', 'replacing']) {
      appendFileSync(join(run.dir, EVENTS), record(100));
      const kill = new AbortController();
      run.proxy.faults = ({ method }) =>
        (({ PUT: 'late', HEAD: 'hang' }) as const)[method as 'PUT'];
      const pushing = push(run.dir, run.url, { endpoint: run.endpoint, signal: kill.signal });
      const heads = () => run.proxy.requests.at(-1)?.method === 'HEAD';
      await waitFor('the retry', heads);
      kill.abort();
      await expect(pushing).rejects.toThrow('aborted');
      run.proxy.requests.length = 0;
      appendFileSync(join(run.dir, EVENTS), record(100));
      await push(run.dir, run.url);
      await run.proxy.deliverLate();
      await run.expectMirrored();
    }
  });

  it('does without conditional writes on a store that has none, and fences a late write all the same', async () => {
    const run = await setUp(server.minio);
    run.proxy.inject([{ status: 501, code: 'NotImplemented' }], isPut);
    const mirror = await run.openMirror();
    for (const faults of [undefined, ['late'], []] as const) {
      if (faults) run.proxy.inject([...faults], isPut);
      appendFileSync(join(run.dir, EVENTS), record(100));
      await mirror.sync();
    }
    await mirror.close();
    await run.proxy.deliverLate();
    expect(await run.objects()).toEqual({ [EVENTS]: 200, [at(200)]: 100 });
  });

  it('joins segments that overlap only if they agree, and carries on after them', async () => {
    const run = await setUp(server.minio);
    const bytes = records(4, 100);
    await run.putObject(EVENTS, bytes.subarray(0, 300));
    await run.putObject(at(100), bytes.subarray(100, 200));
    await push(writeTree(run.dir, { [EVENTS]: bytes }), run.url);
    expect(await run.objects()).toEqual({ [EVENTS]: 300, [at(100)]: 100, [at(300)]: 100 });
    await run.expectMirrored();
    await run.putObject(at(100), bytes.subarray(0, 100));
    await expect(run.pulled()).rejects.toThrow('overlap and disagree');
  });

  it('completes a record that another tool stored half of', async () => {
    const run = await setUp(server.minio);
    const bytes = Buffer.concat([records(2, MIB), record(100)]);
    await run.putObject(EVENTS, bytes.subarray(0, 2 * MIB - 10));
    await push(writeTree(run.dir, { [EVENTS]: bytes }), run.url);
    expect(await run.objects()).toEqual({ [EVENTS]: 2 * MIB, [at(2 * MIB)]: 100 });
  });

  it('mirrors a damaged event file as it is, and says so', async () => {
    const run = await setUp(server.minio);
    writeTree(run.dir, { [EVENTS]: Buffer.concat([record(100), randomBytes(99), record(100)]) });
    expect((await push(run.dir, run.url)).notes).toEqual([expect.stringContaining('byte 100')]);
    await run.expectMirrored();
  });

  it('reports a gap instead of joining over it, and a push mends it', async () => {
    const run = await segmented();
    const Key = `run/${at(MIB)}`;
    await server.minio.client.send(new DeleteObjectCommand({ Bucket: run.bucket, Key }));
    const copy = scratchDir();
    await expect(pull(run.url, copy)).rejects.toMatchObject({
      code: 'ERR_S3_GAP',
      message: expect.stringContaining(`gap from byte ${MIB} to ${2 * MIB}`),
    });
    expect(readFileSync(join(copy, EVENTS))).toHaveLength(MIB);
    await push(run.dir, run.url);
    await run.expectMirrored();
  });

  it('pushes what was pulled, or copied object by object, without doubling it', async () => {
    const run = await segmented();
    const before = await run.objects();
    const raw = scratchDir();
    for (const key of Object.keys(before)) {
      const get = new GetObjectCommand({ Bucket: run.bucket, Key: `run/${key}` });
      const { Body } = await server.minio.client.send(get);
      writeTree(raw, { [key]: Buffer.from((await Body?.transformToByteArray()) ?? []) });
    }
    for (const dir of [await run.pulled(), raw]) {
      expect(await push(dir, run.url)).toEqual({ files: 0, bytes: 0, notes: [] });
    }
    await push(raw, `${run.url}-copy`);
    expect(await list(`${run.url}-copy`)).toEqual(await list(run.url));
  });

  it('keeps the events flowing while a checkpoint is stuck', async () => {
    const run = await setUp(server.minio);
    run.proxy.faults = ({ path }) => (path.endsWith('.bin') ? 'hang' : undefined);
    writeTree(run.dir, { 'weights.bin': 'w' });
    const mirror = await run.openMirror({ intervalMs: 50, deadlineMs: 200 });
    await waitFor('the checkpoint', () => run.proxy.requests.some(isPut));
    writeTree(run.dir, { [EVENTS]: record(100) });
    await waitFor('the events', async () => EVENTS in (await run.objects()));
    await expect(mirror.close()).rejects.toThrow('did not finish within 0.2 s');
  });

  it('loses, doubles and shrinks nothing over random appends, syncs, faults and restarts', async () => {
    const fault = fc.constantFrom<Fault>(500, 503, 'reset', 'lose-answer', {
      status: 403,
      code: 'AccessDenied',
    });
    const step = fc.record({
      bytes: fc.oneof(fc.nat(300), fc.nat(900 * KIB)),
      faults: fc.array(fault, { maxLength: 2 }),
      next: fc.constantFrom('append', 'sync', 'sync', 'restart', 'push'),
    });
    const source = records(400, 9001);
    await fc.assert(
      fc.asyncProperty(fc.array(step, { minLength: 4, maxLength: 10 }), async (steps) => {
        const run = await setUp(server.minio);
        const growers = [EVENTS, 'train.log'].map((name) => replay(join(run.dir, name), source));
        const denied = (error: Error) => expect(error.message).toMatch(/denied/);
        let mirror = await run.openMirror();
        let before: Record<string, number> = {};
        for (const { bytes, faults, next } of steps) {
          for (const grow of growers) grow(bytes);
          run.proxy.inject(faults);
          if (next === 'sync') await mirror.sync().catch(denied);
          if (next === 'push' || next === 'restart') await mirror.close().catch(denied);
          if (next === 'push') await push(run.dir, run.url);
          if (next === 'push' || next === 'restart') mirror = await run.openMirror();
          const now = await run.objects();
          for (const key in before) expect(now[key]).toBeGreaterThanOrEqual(before[key]);
          before = now;
        }
        run.proxy.faults = undefined;
        await mirror.sync().catch(denied);
        for (const grow of growers) grow();
        await mirror.close();
        await run.expectMirrored();

        const boundaries = new Set<number>();
        for await (const { offset, ends } of readRecordBatches(join(run.dir, EVENTS))) {
          for (const end of ends) boundaries.add(offset + end);
        }
        const starts = Object.keys(await run.objects()).filter((key) =>
          key.startsWith(`${EVENTS}.`),
        );
        for (const key of starts) expect(boundaries.has(Number(key.slice(-16)))).toBe(true);
        run.proxy.stop();
      }),
      { numRuns: 10 },
    );
  });
});
