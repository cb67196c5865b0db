import { join } from 'node:path';
import { runNode, runScript, scratchDir } from '@pkg/harness';
import { describe, expect, it } from 'vitest';
import { pull, push, s3Mirror } from '../dist/index.js';

const BIN = join(import.meta.dirname, '../bin/s3-sync.js');

describe('s3Mirror', () => {
  it('gives plain data, and the same for each form of a URL', () => {
    const spec = s3Mirror('s3://bucket/a/b', { last: ['manifest.json'] });
    expect(structuredClone(spec)).toEqual(spec);
    expect(s3Mirror('S3://bucket//a/b/', { last: ['manifest.json'] })).toEqual(spec);
  });

  it('does not load the AWS SDK, which list() does', async () => {
    const { stdout } = await runScript(`
      import { createRequire } from 'node:module';
      import { list, s3Mirror } from '@pkg/s3-sync';
      const hasSdk = () => Object.keys(createRequire(import.meta.url).cache).some((path) => /@aws-sdk|@smithy/.test(path));
      s3Mirror('s3://bucket');
      console.log(hasSdk());
      await list('s3://bucket', { timeoutMs: 1 }).catch(() => console.log(hasSdk()));`);
    expect(stdout).toBe('false\ntrue\n');
  });

  it.each(['bucket/a', 's3://', 'gs://bucket', 's3://bucket/a/../b', undefined])(
    'refuses the URL %s',
    (url) => {
      expect(() => s3Mirror(url as string)).toThrow('Expected a URL like s3://bucket/prefix');
    },
  );

  it.each([
    [{ interval: 5 }, "unknown option 'interval'"],
    [{ intervalMs: 0 }, 'intervalMs must be a whole number'],
    [{ endpoint: 'localhost:9000' }, 'starts with http://'],
    [{ last: ['a/manifest.json'] }, 'without a folder'],
  ])('refuses the options %j', (options, words) => {
    expect(() => s3Mirror('s3://bucket', options as object)).toThrow(words);
  });

  it.each([
    ['s3://key:hunter2@bucket', {}],
    ['s3://bucket', { credentials: 'key:hunter2' }],
    ['s3://bucket', { credentials: { accessKeyId: 'key', secret: 'hunter2' } }],
    ['s3://bucket', { endpoint: 'http://key:hunter2@127.0.0.1:1' }],
  ])('does not repeat a misplaced secret in %s %j', (url, options) => {
    expect(() => s3Mirror(url, options as object)).toThrow(/^(?!.*hunter2)/s);
  });
});

describe('push and pull', () => {
  it('refuse swapped arguments and a missing directory', async () => {
    await expect(push('s3://bucket', 'runs')).rejects.toThrow('path of a local directory');
    await expect(pull('runs', 's3://bucket')).rejects.toThrow('Expected a URL');
    await expect(push(join(scratchDir(), 'no'), 's3://bucket')).rejects.toThrow(
      'is not a directory',
    );
  });

  it('explain themselves on the command line', async () => {
    expect((await runNode([BIN, 'push', '--help'])).stdout).toContain('--interval <seconds>');
    expect(await runNode([BIN, 'push', '.', 's3://bucket', '--interval', 'soon'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('positive number of seconds'),
    });
  });

  it('refuses --interval without --watch', async () => {
    const args = ['push', scratchDir(), 's3://bucket', '--interval', '5'];
    expect(await runNode([BIN, ...args])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('--interval needs --watch'),
    });
  });
});
