import { join } from 'node:path';
import { inspect } from 'node:util';
import { CREDENTIALS, hasConda, runNode, scratchDir, waitFor } from '@pkg/harness';
import { list, pull, push } from '@pkg/s3-sync';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { BIN, isPut, setUp, useMinio, writeTree } from './support.js';

const NOBODY = 'http://127.0.0.1:1';

describe.runIf(hasConda())('the connection', () => {
  const server = useMinio();
  afterEach(() => vi.unstubAllEnvs());

  it.each([
    ['bucket', 'ERR_S3_NO_BUCKET', 'The bucket missing does not exist', {}],
    [
      'endpoint',
      'ERR_S3_UNREACHABLE',
      `Cannot reach the S3 endpoint ${NOBODY}`,
      { endpoint: NOBODY },
    ],
    [
      'key',
      'ERR_S3_CREDENTIALS',
      'access key ID is unknown',
      { credentials: { accessKeyId: 'x', secretAccessKey: 'hunter2' } },
    ],
    [
      'secret',
      'ERR_S3_CREDENTIALS',
      'secret access key is wrong',
      { credentials: { ...CREDENTIALS, secretAccessKey: 'hunter2' } },
    ],
    [
      'token',
      'ERR_S3_CREDENTIALS',
      'session token',
      { credentials: { ...CREDENTIALS, sessionToken: 'hunter2' } },
    ],
    ['profile', 'ERR_S3_CREDENTIALS', 'Found no AWS credentials', { profile: 'missing' }],
  ])('names a wrong %s, and no secret', async (what, code, words, options) => {
    const run = await setUp(server.minio, 'run', what === 'bucket' ? 'missing' : undefined);
    const mirror = await run.openMirror(options);
    const calls = [
      list(run.url, options),
      push(run.dir, run.url, options),
      pull(run.url, run.dir, options),
    ];
    const errors = await Promise.all(calls.map((call) => call.catch((error) => error)));
    await waitFor('the report', () => run.errors.length > 0);
    await expect(mirror.close()).rejects.toThrow(words);
    expect(run.errors).toHaveLength(1);
    for (const error of [...errors, ...run.errors]) {
      expect(error).toMatchObject({ code, message: expect.stringContaining(words) });
      expect(inspect(error, { depth: null })).not.toContain('hunter2');
    }
  });

  it('names https spoken to an http endpoint', async () => {
    const endpoint = server.minio.endpoint.replace('http', 'https');
    await expect(list('s3://bucket', { endpoint })).rejects.toThrow('Check http or https');
  });

  it("names the bucket's region if another is set, and adopts it if none is", async () => {
    const run = await setUp(server.minio);
    const { endpoint } = run;
    const redirect = { status: 301, code: 'PermanentRedirect', region: 'eu-north-1' };
    run.proxy.inject([redirect]);
    await expect(list(run.url, { endpoint })).rejects.toThrow(/Wrong region.* is in eu-north-1/);
    vi.stubEnv('AWS_REGION', undefined);
    vi.stubEnv('AWS_DEFAULT_REGION', undefined);
    run.proxy.inject([redirect]);
    expect(await list(run.url, { endpoint })).toEqual([]);
  });

  it('takes the keys of a named profile, puts the bucket in the path, and is quiet', async () => {
    const run = await setUp(server.minio);
    const config = `[profile lab]
aws_access_key_id = ${CREDENTIALS.accessKeyId}
aws_secret_access_key = ${CREDENTIALS.secretAccessKey}`;
    const env = {
      ...process.env,
      AWS_CONFIG_FILE: join(writeTree(scratchDir(), { config }), 'config'),
      AWS_ENDPOINT_URL: run.endpoint.replace('127.0.0.1', 'localhost'),
      AWS_SECRET_ACCESS_KEY: 'not-these',
    };
    const result = await runNode([BIN, 'push', run.dir, run.url, '--profile', 'lab'], { env });
    expect(result).toMatchObject({ code: 0, stderr: '' });
    expect(run.proxy.requests[0].path).toBe(`/${run.bucket}/`);
  });

  it('picks up renewed credentials by itself', async () => {
    const run = await setUp(server.minio);
    vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'stale');
    const mirror = await run.openMirror({ intervalMs: 50 }, writeTree(run.dir, { 'a.log': 'a' }));
    await waitFor('the report', () => run.errors.length > 0);
    vi.unstubAllEnvs();
    await waitFor('the upload', () => run.proxy.requests.some(isPut));
    await mirror.close();
  });

  it('backs off in an outage, reports it once, and reports the next one too', async () => {
    const run = await setUp(server.minio);
    const mirror = await run.openMirror({ intervalMs: 5 });
    await mirror.sync();
    for (const outage of [1, 2]) {
      const times: number[] = [];
      run.proxy.faults = () => (times.push(performance.now()) <= 5 ? 503 : undefined);
      writeTree(run.dir, { [`${outage}.log`]: 'a' });
      await waitFor('the upload', async () => `${outage}.log` in (await run.objects()));
      await mirror.sync();
      expect(times[5] - times[4]).toBeGreaterThan(700);
      expect(run.errors.map(({ code }) => code)).toEqual(Array(outage).fill('ERR_S3_UNAVAILABLE'));
    }
    await mirror.close();
  });
});
