import { readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { DeleteObjectCommand } from '@aws-sdk/client-s3';
import { hasConda, runNode, scratchDir, waitFor } from '@pkg/harness';
import { list, push } from '@pkg/s3-sync';
import { findCheckpoint } from '@pkg/trainer';
import { beforeAll, describe, expect, test } from 'vitest';
import { BIN, isPut, setUp, useMinio } from '../../packages/s3-sync/test/support.ts';
import {
  checkpointsIn,
  lossCurve,
  runJob,
  startJob,
} from '../../packages/trainer/test/jobs/start-job.ts';

const iterOf = (path) => Number(/iter-(\d+)/.exec(path)?.[1]);
const savedBy = ({ output }) => (output.stdout.match(/^Saved .*/gm) ?? []).map(iterOf);
const isEvents = (path) => path.includes('tfevents');
const printed = (job, text) => waitFor(text, () => job.output.stdout.includes(text));

function kill(job) {
  job.child.kill('SIGKILL');
  return job.done;
}

describe.runIf(hasConda())('a run whose S3 or machine fails', () => {
  const server = useMinio();
  const given = {};

  beforeAll(async () => {
    given.straight = await runJob();
  });

  /** A prefix, and the options of a job that resumes there through the proxy. */
  async function place(more = {}) {
    const run = await setUp(server.minio);
    const s3Options = { endpoint: run.endpoint, ...more.s3Options };
    /** The iterations of the checkpoint folders, by whether they have a manifest. */
    async function stored() {
      const paths = (await list(run.url)).map(({ path }) => path);
      const folders = [...new Set(paths.flatMap((path) => /^checkpoints\/[^/]+/.exec(path) ?? []))];
      const isWhole = (folder) => paths.includes(`${folder}/manifest.json`);
      return {
        whole: folders.filter(isWhole).map(iterOf),
        unfinished: folders.filter((folder) => !isWhole(folder)).map(iterOf),
      };
    }
    /** Leaves the first request that matches unanswered, and settles when it comes. */
    const hangAt = (matches) =>
      new Promise((resolve) => {
        run.proxy.faults = (request) => {
          if (!matches(request)) return undefined;
          resolve(request);
          return 'hang';
        };
      });
    const remove = (key) =>
      server.minio.client.send(new DeleteObjectCommand({ Bucket: run.bucket, Key: `run/${key}` }));
    const options = { s3Dir: run.url, resume: true, ...more, s3Options };
    return { ...run, options, stored, hangAt, remove };
  }

  test('on a slow link, skips to the newest checkpoint, finishes it, prunes, and warns once', async () => {
    const run = await place({ maxIters: 1e6, checkpoints: { everyIters: 2, keepLast: 3 } });
    const uploads = [];
    // Each upload takes as long as five saves, on a machine of any speed.
    run.proxy.faults = async (request) => {
      if (!isPut(request) || !request.path.endsWith('weights.bin') || uploads.length === 6) return;
      const iter = iterOf(request.path);
      const stored = await run.stored();
      const count = savedBy(job).length;
      await waitFor('five more saves', () => savedBy(job).length >= count + 5);
      uploads.push({ iter, ...stored, newestAtEnd: savedBy(job).at(-1) });
    };
    const job = startJob(run.options);
    await waitFor('six uploads', () => uploads.length === 6);
    job.child.kill('SIGTERM');
    const { code, stderr, workDir, iter: lastIter } = await job.done;

    for (const [index, { iter, whole, unfinished }] of uploads.entries()) {
      const earlier = uploads.slice(0, index);
      expect(iter).toBeGreaterThanOrEqual(earlier.at(-1)?.newestAtEnd ?? 0);
      expect(whole).toEqual(earlier.slice(-3).map((upload) => upload.iter));
      expect(unfinished.filter((other) => other !== iter)).toEqual([]);
    }
    expect(code).toBe(143);
    expect(stderr.match(/^Warning.*/gm)).toEqual([expect.stringContaining('skip to the newest')]);
    const onDisk = checkpointsIn(workDir).map(iterOf);
    expect(onDisk).toEqual([expect.any(Number), expect.any(Number), lastIter]);
    expect(await run.stored()).toEqual({ whole: onDisk, unfinished: [] });
  });

  test('keeps to keepLast over six resumes on empty disks, each killed in an upload', async () => {
    const run = await place({ checkpoints: { everyIters: 2, keepLast: 3 } });
    const arrived = [];
    for (let iter = 2; iter <= 12; iter += 2) {
      const cut = run.hangAt(
        (request) =>
          isPut(request) && iterOf(request.path) === iter + 2 && /manifest/.test(request.path),
      );
      const job = startJob({ ...run.options, mishap: { iter: iter + 3, action: 'hang' } });
      await cut;
      await kill(job);
      arrived.push(iter);
      expect(await run.stored()).toEqual({ whole: arrived.slice(-3), unfinished: [iter + 2] });
    }
    run.proxy.faults = undefined;
    expect(await runJob(run.options)).toMatchObject({
      startIter: 12,
      weights: given.straight.weights,
    });
    expect(await run.stored()).toEqual({ whole: [20, 22, 24], unfinished: [] });
  });

  test('replaces the curves of an attempt that was killed before any checkpoint arrived', async () => {
    const run = await place();
    const idle = startJob({ ...run.options, mishap: { iter: 3, action: 'hang' } });
    // The mirror's own timer would take half a minute.
    await waitFor('the marker', async () => '.resumable' in (await run.objects()), 25_000);
    await kill(idle);

    const cut = run.hangAt(({ path }) => path.endsWith('weights.bin'));
    const sending = startJob({ ...run.options, mishap: { iter: 7, action: 'hang' } });
    await cut;
    await kill(sending);

    run.proxy.faults = undefined;
    expect(await runJob(run.options)).toMatchObject({ code: 0, startIter: 0 });
    expect(Object.keys(await run.objects()).join()).not.toMatch(/run-2|resumable/);
  });

  test('fetches the best checkpoint again after a kill while fetching it', async () => {
    const run = await place({ bestAt: [2], checkpoints: { everyIters: 5, keepLast: 1 } });
    const first = await runJob({ ...run.options, mishap: { iter: 11, action: 'throw' } });
    const weights = 'checkpoints/iter-00000002/weights.bin';
    const options = { ...run.options, workDir: run.dir };
    const expectFetched = async () => {
      expect(await runJob(options)).toMatchObject({ code: 0, stderr: '' });
      expect(basename(await findCheckpoint(run.dir, 'best'))).toBe('iter-00000002');
      expect(readFileSync(join(run.dir, weights))).toEqual(
        readFileSync(join(first.workDir, weights)),
      );
      expect(checkpointsIn(run.dir)).toEqual(['iter-00000002', 'iter-00000024']);
    };

    const fetching = run.hangAt(({ path }) => path.endsWith(weights));
    const job = startJob(options);
    await fetching;
    await kill(job);
    run.proxy.faults = undefined;
    await expectFetched();
    // Earlier releases fetched in place, and a kill left this.
    rmSync(join(run.dir, weights));
    await expectFetched();
  });

  test('keeps the best that S3 has when a better one never arrived', async () => {
    const run = await place({ bestAt: [2, 7], checkpoints: { everyIters: 5, keepLast: 9 } });
    await runJob({ ...run.options, mishap: { iter: 11, action: 'throw' } });
    await run.remove('checkpoints/iter-00000007/manifest.json');
    const resumed = await runJob({ ...run.options, checkpoints: { everyIters: 5, keepLast: 1 } });
    expect(resumed.stderr).toMatch(/iter-00000007 is missing.*iter-00000002/s);
    expect(await run.stored()).toEqual({ whole: [2, 24], unfinished: [] });
    expect(basename(await findCheckpoint(resumed.workDir, 'best'))).toBe('iter-00000002');
  });

  test('only warns when an old event segment has been removed', async () => {
    const run = await place();
    const first = await runJob({ ...run.options, mishap: { iter: 13, action: 'throw' } });
    const name = readdirSync(first.workDir).find(isEvents);
    const bytes = readFileSync(join(first.workDir, name));
    // What is left of a file that was cut after its first record.
    const start = 16 + bytes.readUInt32LE(0);
    const segment = `${name}.${String(start).padStart(16, '0')}`;
    await run.putObject(segment, bytes.subarray(start));
    await run.remove(name);

    const resumed = await runJob(run.options);
    expect(resumed).toMatchObject({ code: 0, startIter: 10, weights: given.straight.weights });
    expect(resumed.stderr).toMatch(/^Warning: Some earlier events .* not fetched: .*gap/);
    const events = Object.entries(await run.objects()).filter(([key]) => isEvents(key));
    expect(events).toEqual([[segment, bytes.length - start], expect.anything()]);
  });

  test('trains while the earlier events are still on their way', async () => {
    const run = await place();
    await runJob({ ...run.options, mishap: { iter: 13, action: 'throw' } });
    run.proxy.faults = async ({ method, path }) => {
      if (method === 'GET' && isEvents(path)) await printed(job, 'iter-00000024');
    };
    const job = startJob(run.options);
    const { code, stderr, workDir } = await job.done;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect((await lossCurve(workDir))[0]).toEqual((await lossCurve(given.straight.workDir))[0]);
  });

  test('does not fetch events that the disk has, though S3 has them under an alias', async () => {
    const run = await place();
    await runJob({ workDir: run.dir, mishap: { iter: 13, action: 'throw' } });
    const name = readdirSync(run.dir).find(isEvents);
    await run.putObject(`${name}.later`, Buffer.alloc(0));
    await push(run.dir, run.url);
    expect(Object.keys(await run.objects())).toContain(`${name}.later~000001~${name}`);
    expect(await runJob({ ...run.options, workDir: run.dir })).toMatchObject({ code: 0 });
    expect(readdirSync(run.dir).filter((other) => other.endsWith(name))).toEqual([name]);
  });

  test.each(['s3Dir', 'workDir'])(
    'lets one of two jobs on one %s go on, and its restart',
    async (kind) => {
      const run = await place();
      const options = kind === 's3Dir' ? run.options : { workDir: run.dir, resume: true };
      const jobs = [1, 2].map(() => startJob({ ...options, mishap: { iter: 7, action: 'hang' } }));
      const refused = await Promise.race(jobs.map((job) => job.done.then(() => job)));
      expect(await refused.done).toMatchObject({ code: 1, ranks: [] });
      expect(refused.output.stderr).toContain('ERR_IN_USE');
      const live = jobs.find((job) => job !== refused);
      expect(refused.output.stderr).toContain(
        `${options[kind]} is in use by a live run, process ${live.child.pid}`,
      );

      await printed(live, 'iter-00000005');
      if (kind === 's3Dir') await waitFor('the upload', async () => (await run.stored()).whole[0]);
      expect(await kill(live)).toMatchObject({ signal: 'SIGKILL', stderr: '' });
      expect(await runJob(options)).toMatchObject({
        code: 0,
        startIter: 5,
        weights: given.straight.weights,
      });
      expect([...Object.keys(await run.objects()), ...readdirSync(run.dir)].join()).not.toContain(
        '.tmp',
      );
    },
  );

  test('takes over from another machine that has stopped renewing, and stops if taken over', async () => {
    const run = await place();
    const leaseFrom = (ageMs) =>
      run.putObject(
        '.lease.tmp',
        JSON.stringify({
          token: 'a',
          host: 'algo-2',
          pidSpace: 'b',
          pid: 1,
          renewedAtMs: Date.now() - ageMs,
        }),
      );
    await leaseFrom(19_000);
    const until = join(scratchDir(), 'go');
    const job = startJob({ ...run.options, mishap: { iter: 3, action: 'wait', until } });
    await printed(job, 'waiting');
    await leaseFrom(0);
    writeFileSync(until, '');
    const { code, stderr } = await job.done;
    expect(code).toBe(1);
    expect(stderr).toContain(`process 1 on algo-2, has taken over ${run.url}`);
    expect(await run.stored()).toEqual({ whole: [], unfinished: [] });
    expect(await run.objects()).toHaveProperty(['.lease.tmp']);
  });

  test('exits with 143 when S3 is silent at SIGTERM, and names the command that sends the rest', async () => {
    // No request times out, so only the deadline can end the wait.
    const run = await place({ s3Options: { deadlineMs: 1000, timeoutMs: 3_600_000 } });
    const job = startJob({ ...run.options, mishap: { iter: 7, action: 'wait' } });
    await printed(job, 'waiting');
    await waitFor('the upload', async () => (await run.stored()).whole[0]);
    run.proxy.faults = () => 'hang';
    job.child.kill('SIGTERM');
    const { code, stderr } = await job.done;
    expect(code).toBe(143);
    expect(await run.stored()).toEqual({ whole: [5], unfinished: [] });

    run.proxy.faults = undefined;
    const commands = new Set(stderr.match(/(?<=To send the rest, run: npx s3-sync ).*/g));
    expect(commands.size).toBe(1);
    expect(await runNode([BIN, ...[...commands][0].split(' ')])).toMatchObject({ code: 0 });
    expect(await runJob(run.options)).toMatchObject({
      code: 0,
      startIter: 7,
      weights: given.straight.weights,
    });
  });

  test('goes on uploading when the user has moved an unsent best checkpoint away', async () => {
    const run = await place({ bestAt: [7] });
    const until = join(scratchDir(), 'go');
    run.proxy.faults = async (request) => {
      if (!isPut(request) || !request.path.endsWith('00005/weights.bin')) return;
      await printed(job, 'iter-00000007');
      renameSync(join(run.dir, 'checkpoints/iter-00000007'), until);
    };
    const job = startJob({
      ...run.options,
      workDir: run.dir,
      mishap: { iter: 8, action: 'wait', until },
    });
    expect(await job.done).toMatchObject({ code: 0 });
    expect(await run.stored()).toEqual({ whole: [15, 20, 24], unfinished: [] });
  });

  test('sends no checkpoint when the run refuses to resume from it', async () => {
    const run = await place({ isPlain: true });
    const { workDir } = await runJob({ maxIters: 5 });
    expect((await runJob({ ...run.options, workDir })).stderr).toContain('ERR_CHECKPOINT_MISMATCH');
    expect(await run.stored()).toEqual({ whole: [], unfinished: [] });
  });
});
