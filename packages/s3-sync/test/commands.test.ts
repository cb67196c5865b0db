import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  hasConda,
  ROOT_DIR,
  runNode,
  runProcess,
  runScript,
  scratchDir,
  serversBin,
  startProcess,
  waitFor,
} from '@pkg/harness';
import { s3Mirror } from '@pkg/s3-sync';
import { SummaryWriter } from '@pkg/summary-writer';
import { describe, expect, it } from 'vitest';
import { BIN, isPut, range, readTree, setUp, stepsIn, useMinio, writeTree } from './support.js';

describe.runIf(hasConda())('s3-sync and the writer', () => {
  const server = useMinio();

  it('pushes and pulls a directory that Python wrote, with progress and a summary', async () => {
    const run = await setUp(server.minio);
    const script = `
import sys
from tensorboard.summary import Writer
writer = Writer(sys.argv[1])
for step in range(50): writer.add_scalar("loss", step, step)
writer.close()`;
    await runProcess(join(serversBin(), 'python'), ['-c', script, join(run.dir, 'train')]);
    const pushed = await runNode([BIN, 'push', run.dir, run.url]);
    expect(pushed.stdout).toMatch(/^Pushed 1 file, [\d.]+ kB to s3:.* in [\d.]+ s\n$/);
    expect(pushed.stderr).toMatch(/^1 file, [\d.]+ kB of [\d.]+ kB\n$/);
    const copy = scratchDir();
    expect((await runNode([BIN, 'pull', run.url, copy])).stdout).toMatch(/^Pulled 1 file/);
    expect(await stepsIn(copy)).toEqual(range(50));
    await run.expectMirrored();
  });

  it.each(['SIGINT', 'SIGTERM'] as const)('syncs once more on %s with --watch', async (signal) => {
    const run = await setUp(server.minio);
    writeTree(run.dir, { 'train.log': 'one\n' });
    const watcher = startProcess(process.execPath, [
      BIN,
      'push',
      run.dir,
      run.url,
      '--watch',
      '--interval',
      '3600',
    ]);
    await waitFor('the first sync', async () => 'train.log' in (await run.objects()));
    appendFileSync(join(run.dir, 'train.log'), 'two\n');
    watcher.child.kill(signal);
    expect(await watcher.finished).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Pushed 1 file'),
    });
    await run.expectMirrored();
  });

  it('ends --watch at once for a wrong bucket', async () => {
    const { code, stderr } = await runNode([BIN, 'push', scratchDir(), 's3://missing', '--watch']);
    expect([code, stderr]).toEqual([1, expect.stringContaining('missing does not exist')]);
  });

  it('rejects close() in an outage with a command that finishes the job', async () => {
    const run = await setUp(server.minio, "it's a run");
    run.proxy.faults = (request) => (isPut(request) ? 503 : undefined);
    const mirror = s3Mirror(run.url, { endpoint: run.endpoint, timeoutMs: 1500 });
    const writer = new SummaryWriter({ logDir: run.dir, mirror, onError: () => {} });
    writer.scalar('loss', 1, 0);
    const { message } = await writer.close().catch((error) => error);
    run.proxy.faults = undefined;
    const command = message.split('run: npx ')[1];
    const PATH = `${join(ROOT_DIR, 'node_modules/.bin')}:${process.env.PATH}`;
    expect(
      await runProcess('sh', ['-c', command], { env: { ...process.env, PATH } }),
    ).toMatchObject({ code: 0 });
    await run.expectMirrored();
  });

  const logThen = (dir: string, url: string, endpoint: string, ending: string) =>
    runScript(`
      import { s3Mirror } from '@pkg/s3-sync';
      import { SummaryWriter } from '@pkg/summary-writer';
      const mirror = s3Mirror(${JSON.stringify(url)}, { endpoint: '${endpoint}' });
      const writer = new SummaryWriter({ logDir: ${JSON.stringify(dir)}, mirror });
      for (let step = 0; step < 100; step++) writer.scalar('loss', step, step);
      ${ending}`);

  it.each([
    ['a natural exit', '', 0],
    ['process.exit()', 'process.exit(3)', 3],
    ['an uncaught error', 'throw new Error("diverged")', 1],
  ])('syncs once more on %s', async (_, ending, code) => {
    const run = await setUp(server.minio);
    const result = await logThen(run.dir, run.url, run.endpoint, ending);
    expect(result).toMatchObject({ code, stderr: expect.not.stringContaining('Warning') });
    expect(await stepsIn(await run.pulled())).toEqual(range(100));
  });

  it('lets a process exit in an outage, and tells how to send the rest', async () => {
    const run = await setUp(server.minio);
    run.proxy.faults = (request) => (isPut(request) ? 'reset' : undefined);
    const result = await logThen(run.dir, run.url, run.endpoint, 'process.exit(3)');
    expect(result).toMatchObject({ code: 3, stderr: expect.stringContaining('npx s3-sync push') });
    expect(readTree(await run.pulled())).toEqual({});
  });
});
