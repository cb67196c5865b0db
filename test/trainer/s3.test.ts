import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteObjectCommand, PutObjectCommand } from '@aws-sdk/client-s3';
import { hasConda, Minio, scratchDir, waitFor } from '@pkg/harness';
import { list, pull } from '@pkg/s3-sync';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import {
  checkpointsIn,
  expectShownAs,
  lossCurve,
  runJob,
  startJob,
} from '../../packages/trainer/test/jobs/start-job.ts';

describe.runIf(hasConda())('a run with s3Dir', () => {
  const given = {};
  const storedCheckpoints = async (s3Dir) => [
    ...new Set(
      (await list(s3Dir)).flatMap(
        ({ path }) => /^checkpoints\/iter-0*([^/]+)/.exec(path)?.[1] ?? [],
      ),
    ),
  ];

  beforeAll(async () => {
    [given.minio, given.straight] = await Promise.all([Minio.start(), runJob()]);
  });

  test('goes on from an empty disk, shows one curve, and prunes what the first machine left', async () => {
    const s3Dir = `s3://${await given.minio.createBucket()}/runs/a/`;
    const options = { s3Dir, checkpoints: { everyIters: 3, keepLast: 2 } };
    const first = await runJob({ ...options, mishap: { iter: 14, action: 'throw' } });
    expect(first.error).toBe('a hook broke');
    expect(await storedCheckpoints(s3Dir)).toEqual(['9', '12']);

    const refused = await runJob(options);
    expect(refused.stderr).toContain(`${s3Dir} holds the checkpoints of a run`);

    const second = await runJob({ ...options, resume: true });
    expect(second).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining('Warning: iter'),
      startIter: 12,
      weights: given.straight.weights,
    });
    expect(checkpointsIn(second.workDir)).toHaveLength(2);
    expect(await storedCheckpoints(s3Dir)).toEqual(['21', '24']);

    await expectShownAs(given.straight.workDir, s3Dir);
  });

  test('ends well, prunes and resumes while another process appends to a large CSV', async () => {
    const s3Dir = `s3://${await given.minio.createBucket()}/run`;
    const workDir = scratchDir();
    const csv = join(workDir, 'gpu.csv');
    writeFileSync(csv, '0,0\n'.repeat(2_400_000));
    const appending = setInterval(() => appendFileSync(csv, '1,1\n'), 1);
    onTestFinished(() => clearInterval(appending));
    const options = { s3Dir, workDir, resume: true, checkpoints: { everyIters: 3, keepLast: 2 } };
    expect((await runJob({ ...options, mishap: { iter: 14, action: 'throw' } })).error).toBe(
      'a hook broke',
    );
    expect(await runJob(options)).toMatchObject({ code: 0, startIter: 12 });
    expect(await storedCheckpoints(s3Dir)).toEqual(['21', '24']);
    expect((await list(s3Dir)).find(({ path }) => path === 'gpu.csv').size).toBeGreaterThan(
      9_600_000,
    );
  });

  test('mirrors on SIGTERM, and passes over an unfinished and a damaged upload', async () => {
    const Bucket = await given.minio.createBucket();
    const options = {
      s3Dir: `s3://${Bucket}`,
      checkpoints: { everyIters: 5, keepLast: 9 },
      resume: true,
    };
    await runJob({ ...options, mishap: { iter: 17, action: 'SIGTERM' } });
    expect(await storedCheckpoints(options.s3Dir)).toEqual(['5', '10', '15', '17']);
    const { client } = given.minio;
    await client.send(
      new DeleteObjectCommand({ Bucket, Key: 'checkpoints/iter-00000017/manifest.json' }),
    );
    await client.send(
      new PutObjectCommand({ Bucket, Key: 'checkpoints/iter-00000015/weights.bin', Body: 'x' }),
    );

    const resumed = await runJob(options);
    expect(resumed).toMatchObject({ code: 0, startIter: 10, weights: given.straight.weights });
    expect(resumed.stderr).toContain('iter-00000015 is damaged');
    expect(await storedCheckpoints(options.s3Dir)).toContain('15-2');
  });

  test('TensorBoardHook mirrors a place of its own, by iteration', async () => {
    const s3Dir = `s3://${await given.minio.createBucket()}/board`;
    const board = { logDir: 'board', s3Dir, s3Interval: 24 };
    // The run never ends, and the mirror's own timer would take half a minute.
    const { child, output } = startJob({
      board,
      mishap: { iter: 25, action: 'hang' },
      maxIters: 99,
    });
    await waitFor('the hook to hang', () => output.stdout.includes('hanging'));
    const copy = scratchDir();
    const hasAll = async () => (await pull(s3Dir, copy)) && (await lossCurve(copy)).length === 12;
    await waitFor('the upload', hasAll, 25_000);
    child.kill('SIGKILL');
    expect((await lossCurve(copy)).at(-1)[0]).toBe(24);
  });

  test('leaves an earlier run’s curve in the prefix, and resumes beside it', async () => {
    const s3Dir = `s3://${await given.minio.createBucket()}/a`;
    const first = await runJob({ s3Dir, checkpoints: null, seed: 2 });
    for (const iter of [3, 13, 99]) {
      const { stderr } = await runJob({ s3Dir, resume: true, mishap: { iter, action: 'throw' } });
      expect(stderr).not.toContain('Warning');
    }
    expect((await list(s3Dir)).filter(({ path }) => /resumable|run-3/.test(path))).toEqual([]);
    await expectShownAs(first.workDir, s3Dir);
    await expectShownAs(given.straight.workDir, s3Dir, 'python', 'run-2');
  });

  test('fails before the first step if the bucket is missing', async () => {
    const { code, stderr, ranks } = await runJob({ s3Dir: 's3://no-such-bucket/a' });
    expect({ code, ranks }).toEqual({ code: 1, ranks: [] });
    expect(stderr).toContain('no-such-bucket');
  });
});
