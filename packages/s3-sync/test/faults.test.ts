import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { ListMultipartUploadsCommand } from '@aws-sdk/client-s3';
import {
  type Fault,
  FaultProxy,
  hasConda,
  pointAwsAt,
  scratchDir,
  startProcess,
  TensorBoard,
  waitFor,
} from '@pkg/harness';
import { push } from '@pkg/s3-sync';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  BIN,
  EVENTS,
  eventBytes,
  isPut,
  KIB,
  MIB,
  range,
  replay,
  setUp,
  stepsIn,
  useMinio,
  writeTree,
} from './support.js';

const STEPS = 150;

describe.runIf(hasConda())('a TensorBoard that reads s3:// all along', () => {
  const server = useMinio();
  let bucket: string;
  let board: TensorBoard;
  let boardProxy: FaultProxy;
  let source: Buffer;

  beforeAll(async () => {
    bucket = await server.minio.createBucket();
    source = await eventBytes(STEPS, 10 * KIB);
    boardProxy = await FaultProxy.start(server.minio.endpoint);
    pointAwsAt(boardProxy.endpoint);
    board = await TensorBoard.start(`s3://${bucket}/runs`);
  });
  afterAll(() => board.stop());

  async function expectShown(run: string, steps: number[]) {
    expect(await board.scalars(run, 'loss', steps.length)).toEqual(
      steps.map((step) => [step, step]),
    );
  }

  /** A run whose first points TensorBoard has read. */
  async function startRun(name: string) {
    const run = await setUp(server.minio, `runs/${name}`, bucket);
    const grow = replay(join(run.dir, EVENTS), source);
    grow(100 * KIB);
    await push(run.dir, run.url, { endpoint: run.endpoint });
    await board.scalars(name, 'loss');
    const expectAllOnce = async () => {
      await expectShown(name, range(STEPS));
      await run.expectMirrored();
    };
    return { ...run, grow, expectAllOnce };
  }

  it.concurrent.each<[string, Fault[]]>([
    ['errors', [500, 503, 500]],
    ['resets', ['reset', 'reset']],
    ['silence', ['hang']],
    ['lost-answers', ['lose-answer', 'lose-answer']],
    ['late-writes', ['late']],
  ])('sees every point once despite %s', async (name, faults) => {
    const run = await startRun(name);
    const mirror = await run.openMirror({ timeoutMs: 15_000 });
    await mirror.sync();
    run.proxy.inject(faults, isPut);
    run.grow(30 * KIB);
    await mirror.sync();
    run.grow();
    await mirror.close();
    await run.proxy.deliverLate();
    expect(run.proxy.requests.filter(isPut)).toHaveLength(3 + faults.length);
    await run.expectAllOnce();
  });

  it.concurrent('sees every point once over a slow link', async () => {
    const run = await startRun('slow');
    run.proxy.bytesPerSecond = 300 * KIB;
    // The upload takes longer than the limit on failing, and is no failure.
    const mirror = await run.openMirror({ timeoutMs: 4000 });
    run.grow();
    await mirror.close();
    await run.expectAllOnce();
  });

  it.concurrent('sees every point once after SIGKILL in mid-upload and a restart', async () => {
    const run = await startRun('killed');
    run.grow(1200 * KIB);
    writeTree(run.dir, { 'weights.bin': randomBytes(9 * MIB) });
    const before = run.proxy.requests.length;
    run.proxy.bytesPerSecond = 10 * KIB;
    const watcher = startProcess(process.execPath, [
      BIN,
      'push',
      run.dir,
      run.url,
      '--endpoint',
      run.endpoint,
    ]);
    await waitFor(
      'three uploads',
      () => run.proxy.requests.slice(before).filter(isPut).length >= 3,
    );
    watcher.child.kill('SIGKILL');
    await watcher.finished;
    run.proxy.bytesPerSecond = undefined;
    run.grow();
    await push(run.dir, run.url, { endpoint: server.minio.endpoint });
    await run.expectAllOnce();
    const open = new ListMultipartUploadsCommand({
      Bucket: bucket,
      Prefix: 'runs/killed/weights.bin',
    });
    expect((await server.minio.client.send(open)).Uploads).toBeUndefined();
  });

  it.concurrent('sees a run that resumes on a machine whose files sort earlier', async () => {
    const run = await startRun('resumed');
    run.grow();
    await push(run.dir, run.url, { endpoint: run.endpoint });
    await expectShown('resumed', range(STEPS));
    for (const machine of [1, 2]) {
      const bytes = await eventBytes(10, 0, STEPS + 10 * (machine - 1));
      const disk = scratchDir();
      const grow = replay(
        join(disk, `events.out.tfevents.${1700000000 - machine}.slow-clock`),
        bytes,
      );
      // The second push must find the alias that the first one chose.
      for (const count of [200, bytes.length]) {
        grow(count);
        await push(disk, run.url, { endpoint: run.endpoint });
      }
      await expectShown('resumed', range(STEPS + 10 * machine));
    }
    expect(await stepsIn(await run.pulled())).toEqual(range(STEPS + 20));
  });

  it('sees the mirror catch up by itself after the server was stopped', async () => {
    const run = await startRun('outage');
    const mirror = await run.openMirror({ intervalMs: 100 });
    await mirror.sync();
    // TensorBoard's loader does not survive an outage, so it is made to wait this one out.
    const release = await new Promise<() => void>((held) => {
      const gate = new Promise<undefined>((open) => {
        boardProxy.faults = () => {
          held(() => open(undefined));
          return gate;
        };
      });
    });
    await server.minio.stop();
    run.grow();
    await waitFor('the report', () => run.errors.length > 0);
    await server.minio.resume();
    release();
    await run.expectAllOnce();
    expect(run.errors[0].code).toBe('ERR_S3_UNREACHABLE');
    await mirror.close();
  });

  it('sees every point once under a prefix with over 1,000 keys', async () => {
    const run = await startRun('crowded');
    writeTree(run.dir, Object.fromEntries(range(1010).map((i) => [`a-${i}.txt`, `${i}`])));
    run.grow(1200 * KIB);
    await push(run.dir, run.url, { endpoint: server.minio.endpoint });
    run.grow();
    expect(await push(run.dir, run.url, { endpoint: run.endpoint })).toMatchObject({ files: 1 });
    await run.expectAllOnce();
  });
});
