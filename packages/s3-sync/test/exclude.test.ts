import { hasConda, runNode } from '@pkg/harness';
import { push, s3Mirror } from '@pkg/s3-sync';
import { describe, expect, it } from 'vitest';
import { BIN, EVENTS, eventBytes, isPut, setUp, useMinio, writeTree } from './support.js';

const exclude = ['cache/', 'data/raw-'];
const KEPT = ['cache.txt', 'data/cache/a', 'data/clean', 'train.log'];

describe.runIf(hasConda())('exclude', () => {
  const server = useMinio();

  async function setUpTree() {
    const run = await setUp(server.minio);
    const paths = [...KEPT, 'cache/a', 'cache/b.log', 'data/raw-1', 'data/raw-2/a'];
    writeTree(run.dir, Object.fromEntries(paths.map((path) => [path, path])));
    writeTree(run.dir, { [`cache/${EVENTS}`]: await eventBytes(1) });
    return { ...run, keys: async () => Object.keys(await run.objects()).sort() };
  }

  it('leaves out of a push the files of any kind whose path starts so', async () => {
    const run = await setUpTree();
    await push(run.dir, run.url, { exclude });
    expect(await run.keys()).toEqual(KEPT);
  });

  it('leaves them out of a mirror, which neither replaces nor removes their copies', async () => {
    const run = await setUpTree();
    await run.putObject('cache/a', 'x');
    const mirror = await run.openMirror({ exclude });
    await mirror.sync('cache');
    await mirror.close();
    expect(await run.keys()).toEqual([...KEPT, 'cache/a'].sort());
    expect(await run.objects()).toMatchObject({ 'cache/a': 1 });
  });

  it('leaves them out of the command that sends the rest', async () => {
    const run = await setUpTree();
    run.proxy.faults = (request) => (isPut(request) ? 503 : undefined);
    const mirror = await run.openMirror({ exclude, timeoutMs: 300 });
    const { message } = await mirror.close().catch((error) => error);
    run.proxy.faults = undefined;
    await runNode([BIN, ...message.split('run: npx s3-sync ')[1].split(' ')]);
    expect(await run.keys()).toEqual(KEPT);
  });

  it.each([[['']], ['cache/']])('refuses %j', (value) => {
    expect(() => s3Mirror('s3://bucket/a', { exclude: value })).toThrow(/exclude/);
  });
});
