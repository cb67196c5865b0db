import { createReadStream, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { ListObjectsV2Command, PutObjectCommand } from '@aws-sdk/client-s3';
import { FaultProxy, type Minio, scratchDir, TensorBoard, waitFor } from '@pkg/harness';
import { s3Mirror } from '@pkg/s3-sync';
import { SummaryWriter } from '@pkg/summary-writer';
import { duration, figure } from '../../report.js';
import { megabytes } from './first-push.js';

const RECORD_BYTES = 10_000;
const IDLE_SYNCS = 20;
const NEVER_MS = 2 ** 31 - 1;
const LOAD_LIMIT_MS = 3_600_000;

interface Pace {
  name: string;
  syncs: number;
  bytesPerSync: number;
}

/**
 * Logs a run with no pauses between its syncs, and counts what reaches the server. The cost of
 * sending the whole file at each sync is added up from the file's sizes; only the last is sent.
 */
export async function replay(minio: Minio, pace: Pace): Promise<Record<string, string | number>[]> {
  const Bucket = await minio.createBucket();
  const proxy = await FaultProxy.start(minio.endpoint);
  const logDir = scratchDir();
  const mirror = s3Mirror(`s3://${Bucket}/segments`, {
    endpoint: proxy.endpoint,
    intervalMs: NEVER_MS,
  });
  const writer = new SummaryWriter({ logDir, mirror });
  const eventFile = (): string => join(logDir, readdirSync(logDir)[0]);
  const text = 'x'.repeat(RECORD_BYTES);
  let wholeBytes = 0;
  for (let step = 0; step < pace.syncs; step++) {
    for (let sent = 0; sent < pace.bytesPerSync; sent += RECORD_BYTES)
      writer.text('text', text, step);
    writer.scalar('loss', step, step);
    await writer.sync();
    wholeBytes += statSync(eventFile()).size;
  }
  const requests = proxy.requests.length;
  for (let i = 0; i < IDLE_SYNCS; i++) await writer.sync();
  await writer.close();
  proxy.stop();

  const Body = createReadStream(eventFile());
  await minio.client.send(
    new PutObjectCommand({ Bucket, Key: 'whole/events.out.tfevents.0', Body }),
  );
  rmSync(logDir, { recursive: true });
  const { KeyCount = 0 } = await minio.client.send(
    new ListObjectsV2Command({ Bucket, Prefix: 'segments/' }),
  );
  const bytes = proxy.requests.reduce((sum, request) => sum + request.bytes, 0);
  return [
    {
      run: pace.name,
      scheme: 'segments',
      uploaded: megabytes(bytes),
      'times fewer bytes': figure(wholeBytes / bytes),
      requests,
      'requests when idle': proxy.requests.length - requests,
      objects: KeyCount,
      'TensorBoard cold start': await coldStart(`s3://${Bucket}/segments`, pace.syncs),
    },
    {
      run: pace.name,
      scheme: 'whole file (calculated)',
      uploaded: megabytes(wholeBytes),
      'times fewer bytes': 1,
      requests: pace.syncs,
      'requests when idle': '',
      objects: 1,
      'TensorBoard cold start': await coldStart(`s3://${Bucket}/whole`, pace.syncs),
    },
  ];
}

/** The time from starting TensorBoard until it shows the last point. */
async function coldStart(url: string, points: number): Promise<string> {
  const start = performance.now();
  const board = await TensorBoard.start(url);
  const shown = async (): Promise<boolean> => {
    // Asking too often would take time from the loader.
    await setTimeout(250);
    const query = { run: '.', tag: 'loss' };
    return (await board.json<unknown[]>('plugin/scalars/scalars', query)).length === points;
  };
  await waitFor('the last point', shown, LOAD_LIMIT_MS);
  const ms = performance.now() - start;
  await board.stop();
  return duration(ms);
}
