import { createHash } from 'node:crypto';
import {
  appendFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { PutObjectCommand, paginateListObjectsV2 } from '@aws-sdk/client-s3';
import { FaultProxy, Minio, ROOT_DIR, type SeenRequest, scratchDir } from '@pkg/harness';
import { type MirrorOptions, pull, s3Mirror } from '@pkg/s3-sync';
import type { MirrorModule } from '@pkg/shared/mirror';
import { readEvents, SummaryWriter } from '@pkg/summary-writer';
import { afterAll, beforeAll, expect } from 'vitest';

export const KIB = 1024;
export const MIB = 1024 * KIB;
export const BIN = join(ROOT_DIR, 'packages/s3-sync/bin/s3-sync.js');
export const EVENTS = 'events.out.tfevents.1700000000.host.1.0';
export const isPut = ({ method }: SeenRequest) => method === 'PUT';

/** Starts MinIO for the enclosing suite. */
export function useMinio() {
  const server = {} as { minio: Minio };
  beforeAll(async () => {
    server.minio = await Minio.start();
  });
  afterAll(() => server.minio.stop());
  return server;
}

/** A local directory, a prefix, and a proxy on the way from one to the other. */
export async function setUp(minio: Minio, prefix = 'run', bucketName?: string) {
  const bucket = bucketName ?? (await minio.createBucket());
  const url = `s3://${bucket}/${prefix}`;
  const dir = scratchDir();
  const proxy = await FaultProxy.start(minio.endpoint);
  const { endpoint } = proxy;
  const errors: (Error & { code?: string })[] = [];

  /** Opens a mirror the way the writer's worker does. Its timer is too slow to matter. */
  async function openMirror(options: MirrorOptions = {}, directory = dir) {
    const spec = s3Mirror(url, { endpoint, intervalMs: 3_600_000, ...options });
    const module: MirrorModule = await import(spec.module);
    const onError = (error: Error) => errors.push(error);
    const mirror = module.openMirror({
      directory,
      options: structuredClone(spec.options),
      onError,
    });
    return {
      sync: (...remove: string[]) => mirror.sync({ remove }),
      close: (exiting = false) => mirror.close({ exiting }),
    };
  }

  /** The size of each object under the prefix. */
  async function objects() {
    const sizes: Record<string, number> = {};
    const input = { Bucket: bucket, Prefix: `${prefix}/` };
    for await (const page of paginateListObjectsV2({ client: minio.client }, input)) {
      for (const { Key = '', Size = 0 } of page.Contents ?? [])
        sizes[Key.slice(prefix.length + 1)] = Size;
    }
    return sizes;
  }

  async function pulled(from = url) {
    const copy = scratchDir();
    await pull(from, copy, { endpoint: minio.endpoint });
    return copy;
  }

  return {
    bucket,
    url,
    dir,
    proxy,
    endpoint,
    errors,
    openMirror,
    objects,
    pulled,
    /** The path and text of each version that was kept aside, in order of the texts. */
    replaced: async () =>
      Object.entries(readTree(await pulled(`${url}/.replaced`)))
        .map(([path, text]) => [path.replace(/^[^/]+\//, ''), text])
        .sort(([, a], [, b]) => (a < b ? -1 : 1)),
    /** The bytes that have been uploaded through the proxy. */
    sent: () => proxy.requests.reduce((sum, { bytes }) => sum + bytes, 0),
    putObject: (key: string, Body: Buffer | string) =>
      minio.client.send(new PutObjectCommand({ Bucket: bucket, Key: `${prefix}/${key}`, Body })),
    expectMirrored: async () => expect(digests(await pulled())).toEqual(digests(dir)),
  };
}

/** Writes files, and the folders that they need. Returns the directory. */
export function writeTree(dir: string, files: Record<string, Buffer | string>) {
  for (const [path, bytes] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), bytes);
  }
  return dir;
}

export function readTree(dir: string, encoding: BufferEncoding = 'utf8') {
  const paths = readdirSync(dir, { recursive: true, encoding: 'utf8' });
  const files = paths.filter((path) => statSync(join(dir, path)).isFile());
  return Object.fromEntries(files.map((path) => [path, readFileSync(join(dir, path), encoding)]));
}

/** Short stand-ins for the files of a tree, which keep a failure readable. */
export function digests(dir: string) {
  return Object.entries(readTree(dir, 'latin1'))
    .map(
      ([path, text]) => `${path} ${text.length} ${createHash('sha1').update(text).digest('hex')}`,
    )
    .sort();
}

/** A real event file with one `loss` point, and about `bytesPerStep` of text, for each step. */
export async function eventBytes(steps: number, bytesPerStep = 0, firstStep = 0) {
  const logDir = scratchDir();
  const writer = new SummaryWriter({ logDir });
  for (let step = firstStep; step < firstStep + steps; step++) {
    if (bytesPerStep > 0) writer.text('padding', 'x'.repeat(bytesPerStep), step);
    writer.scalar('loss', step, step);
  }
  await writer.close();
  return readFileSync(join(logDir, readdirSync(logDir)[0]));
}

/** Writes bytes to a file a little at a time, with no regard for where records end. */
export function replay(path: string, bytes: Buffer) {
  let written = 0;
  return (count = bytes.length) => {
    appendFileSync(path, bytes.subarray(written, written + count));
    written += count;
  };
}

/** The steps of `loss` in a directory's event files. */
export async function stepsIn(dir: string) {
  const steps: number[] = [];
  for await (const { tag, step } of readEvents(dir, { purged: true }))
    if (tag === 'loss') steps.push(step);
  return steps;
}

export const range = (count: number) => Array.from({ length: count }, (_, i) => i);
