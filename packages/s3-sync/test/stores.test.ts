// Where AWS, Google's store and company networks differ from a plain MinIO.
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, readFileSync, rmSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { type AddressInfo, connect, type Server } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import {
  GetBucketLifecycleConfigurationCommand,
  HeadObjectCommand,
  PutBucketLifecycleConfigurationCommand,
} from '@aws-sdk/client-s3';
import {
  CREDENTIALS,
  hasConda,
  ROOT_DIR,
  runNode,
  runProcess,
  scratchDir,
  serversBin,
} from '@pkg/harness';
import { list, pull, push, s3Mirror } from '@pkg/s3-sync';
import { openObjects } from '@pkg/s3-sync/internal';
import { describe, expect, it, onTestFinished } from 'vitest';
import { BIN, isPut, MIB, setUp, useMinio, writeTree } from './support.js';

// This gives MinIO a key service, under which its ETags are not MD5 digests either.
process.env.MINIO_KMS_SECRET_KEY = `run-key:${Buffer.alloc(32, 1).toString('base64')}`;

describe.runIf(hasConda())('other stores', () => {
  const server = useMinio();

  it.each([
    [
      'AccessDenied',
      'User: arn:aws:iam::1:user/a is not authorized to perform: kms:GenerateDataKey on resource: arn:aws:kms:us-east-1:1:key/k',
      ['kms:GenerateDataKey'],
    ],
    ['AccessDenied', 'Access Denied', ['s3:PutObject']],
    ['AllAccessDisabled', 'All access to this object has been disabled', []],
  ])('passes on the words of %s: %s', async (code, message, needed) => {
    const run = await setUp(server.minio);
    run.proxy.inject([{ status: 403, code, message }], isPut);
    const error = await push(writeTree(run.dir, { a: '1' }), run.url, {
      endpoint: run.endpoint,
    }).catch((thrown) => thrown);
    expect(error).toMatchObject({
      code: 'ERR_S3_ACCESS_DENIED',
      message: expect.stringContaining(message),
    });
    expect(error.message.match(/(?<=need )[\w:]+/g) ?? []).toEqual(needed);
  });

  it('encrypts every object with the key, in the storage class, however it is made', async () => {
    const run = await setUp(server.minio);
    const options = { kmsKeyId: 'run-key', storageClass: 'reduced_redundancy' };
    const flags = [
      '--sse',
      'AWS:KMS',
      '--sse-kms-key-id',
      'run-key',
      '--storage-class',
      options.storageClass,
    ];
    writeTree(run.dir, { small: '1', 'a.log': '1', 'big.csv': randomBytes(9 * MIB) });
    expect(await runNode([BIN, 'push', run.dir, run.url, ...flags])).toMatchObject({ code: 0 });
    writeTree(run.dir, { 'a.log': '2' });
    const mirror = await run.openMirror(options);
    for (const _ of [1, 2]) {
      appendFileSync(join(run.dir, 'big.csv'), 'more');
      await mirror.sync();
    }
    const objects = await openObjects(run.url, options);
    await objects.replace('.lease.tmp', 'text', undefined).finally(() => objects.close());

    const keys = Object.keys(await run.objects());
    expect(keys).toHaveLength(6);
    for (const key of keys) {
      const head = new HeadObjectCommand({ Bucket: run.bucket, Key: `run/${key}` });
      expect(await server.minio.client.send(head), key).toMatchObject({
        ServerSideEncryption: 'aws:kms',
        SSEKMSKeyId: expect.stringContaining('run-key'),
        StorageClass: 'REDUCED_REDUNDANCY',
      });
    }
    await mirror.close();
    await run.expectMirrored();

    const failing = await run.openMirror(options, writeTree(scratchDir(), { b: '1' }));
    run.proxy.faults = () => ({ status: 403, code: 'AccessDenied' });
    await expect(failing.close()).rejects.toThrow(
      '--sse-kms-key-id run-key --storage-class REDUCED_REDUNDANCY',
    );
  });

  it('refuses storage that cannot work, and a directory bucket, before any request', async () => {
    expect(() => s3Mirror('s3://a', { storageClass: 'GLACIER' })).toThrow('without a restore');
    expect(() => s3Mirror('s3://a', { serverSideEncryption: 'AES256', kmsKeyId: 'k' })).toThrow(
      'does not go with',
    );
    const url = 's3://runs--usw2-az1--x-s3/a';
    expect(() => s3Mirror(url)).toThrow('is a directory bucket');
    for (const call of [
      () => list(url),
      () => push(scratchDir(), url),
      () => pull(url, scratchDir()),
    ]) {
      await expect(call()).rejects.toThrow('is a directory bucket');
    }
  });

  it("prunes and joins on Google's store, which answers 404 for a missing key and copies no parts", async () => {
    const run = await setUp(server.minio);
    const mirror = await run.openMirror(
      {},
      writeTree(run.dir, { a: '1', b: '2', 'c.csv': randomBytes(9 * MIB) }),
    );
    await mirror.sync();
    const deleted = new Set<string>();
    run.proxy.faults = ({ method, path, query, headers }) => {
      if (query.has('partNumber') && headers['x-amz-copy-source'])
        return { status: 400, code: 'NotImplemented' };
      if (method !== 'DELETE') return undefined;
      return deleted.has(path)
        ? { status: 404, code: 'NoSuchKey' }
        : deleted.add(path) && 'lose-answer';
    };
    for (const name of ['a', 'b']) rmSync(join(run.dir, name));
    appendFileSync(join(run.dir, 'c.csv'), 'more');
    await mirror.sync('a', 'b');
    await mirror.close();
    expect(await run.objects()).toEqual({ 'c.csv': 9 * MIB + 4 });
    await run.expectMirrored();

    const objects = await openObjects(run.url, { endpoint: run.endpoint });
    await expect(objects.delete('a').finally(() => objects.close())).resolves.toBeUndefined();
  });

  it("takes the manual's lifecycle rules", async () => {
    const Bucket = await server.minio.createBucket();
    const manual = readFileSync(join(ROOT_DIR, 'docs/s3.md'), 'utf8');
    const LifecycleConfiguration = JSON.parse(
      /```json\n(\{\s+"Rules".*?)```/s.exec(manual)?.[1] ?? '',
    );
    await server.minio.client.send(
      new PutBucketLifecycleConfigurationCommand({ Bucket, LifecycleConfiguration }),
    );
    const { Rules } = await server.minio.client.send(
      new GetBucketLifecycleConfigurationCommand({ Bucket }),
    );
    expect(Rules?.[0]).toMatchObject({ NoncurrentVersionExpiration: { NoncurrentDays: 1 } });
  });

  describe('behind a proxy', () => {
    async function listen(listener: Server) {
      await once(listener.listen(0, '127.0.0.1'), 'listening');
      onTestFinished(() => void listener.close());
      return (listener.address() as AddressInfo).port;
    }

    /** A store that only the proxy can reach: nothing listens on the port of its endpoint. */
    async function setUpProxy(scheme: string) {
      const run = await setUp(server.minio);
      const [key, cert] = ['key.pem', 'cert.pem'].map((name) => join(scratchDir(), name));
      const words =
        'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=store -addext subjectAltName=IP:127.0.0.1';
      await runProcess(join(serversBin(), 'openssl'), [
        ...words.split(' '),
        '-keyout',
        key,
        '-out',
        cert,
      ]);
      const splice = (socket, port: number) =>
        pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
      const tlsPort = await listen(
        createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, (socket) =>
          splice(socket, server.minio.port),
        ),
      );
      const isAllowed = ({ headers }) =>
        headers['proxy-authorization'] === `Basic ${btoa('me:hunter@2%')}`;
      const proxy = createServer((incoming, response) => {
        if (!isAllowed(incoming)) return void response.writeHead(407).end();
        const { method, headers, url = '' } = incoming;
        if (url.startsWith('http://127.0.0.1:1/federation/credentials')) {
          const roleCredentials = { ...CREDENTIALS, sessionToken: 't', expiration: 4e12 };
          return void response.end(JSON.stringify({ roleCredentials }));
        }
        const outgoing = request(
          server.minio.endpoint,
          { method, headers, path: url.replace(/^http:\/\/[^/]+/, '') },
          (answer) => answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
        );
        incoming.pipe(outgoing);
      }).on('connect', (incoming, socket) => {
        if (!isAllowed(incoming)) return void socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
        socket.write('HTTP/1.1 200 OK\r\n\r\n');
        splice(socket, tlsPort);
      });
      const port = await listen(proxy);
      const s3sync = (
        args: string[],
        { password = 'hunter%402%', NO_PROXY = '', variables = {} } = {},
      ) => {
        const env = {
          ...process.env,
          NODE_EXTRA_CA_CERTS: cert,
          no_proxy: NO_PROXY,
          ...variables,
          [`${scheme.toUpperCase()}_PROXY`]: `http://me:${password}@127.0.0.1:${port}`,
        };
        return runNode([BIN, ...args, '--endpoint', `${scheme}://127.0.0.1:1`, '--timeout', '1'], {
          env,
        });
      };
      return { ...run, s3sync, port };
    }

    it('fetches single sign-on credentials through it too', async () => {
      const run = await setUpProxy('http');
      const start = 'http://127.0.0.1:1/start';
      const token = { accessToken: 'a', expiresAt: '2100-01-01T00:00:00Z' };
      const home = writeTree(scratchDir(), {
        config: `[profile sso]\nsso_start_url=${start}\nsso_region=us-east-1\nsso_account_id=1\nsso_role_name=r`,
        [`.aws/sso/cache/${createHash('sha1').update(start).digest('hex')}.json`]:
          JSON.stringify(token),
      });
      const variables = {
        HOME: home,
        AWS_CONFIG_FILE: join(home, 'config'),
        AWS_ENDPOINT_URL: 'http://127.0.0.1:1',
        HTTPS_PROXY: 'http://127.0.0.1:1',
      };
      const args = ['push', run.dir, run.url, '--profile', 'sso'];
      // MinIO gets the credentials, and does not know their session token.
      expect((await run.s3sync(args, { variables })).stderr).toContain(
        'session token is not valid',
      );
    });

    it.each(['https', 'http'])(
      'reaches an %s endpoint, and names the proxy if it refuses',
      async (scheme) => {
        const run = await setUpProxy(scheme);
        const args = [
          'push',
          writeTree(run.dir, { 'a b+%é?.log': '1', big: randomBytes(9 * MIB) }),
          run.url,
        ];
        expect(await run.s3sync(args)).toMatchObject({ code: 0 });
        await run.expectMirrored();

        const [refused, exempt] = await Promise.all([
          run.s3sync(args, { password: 'hunter3', variables: { DEBUG: '*' } }),
          run.s3sync(args, { NO_PROXY: '127.0.0.1' }),
        ]);
        expect(refused.stderr).toContain(`The proxy http://127.0.0.1:${run.port} answers 40`);
        expect(refused.stderr).not.toContain('hunter');
        expect(exempt.stderr).toContain(
          `Cannot reach the S3 endpoint ${scheme}://127.0.0.1:1 (ECONNREFUSED)`,
        );
      },
    );
  });
});
