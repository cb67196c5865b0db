import { mkdir, realpath } from 'node:fs/promises';
import { SidelogError } from '@pkg/shared/errors';
import { S3Bucket } from '../bucket/bucket.js';
import { isObjectChanged } from '../bucket/failures.js';
import type { PullSettings, TransferSummary } from '../caller/options.js';
import { Inventory, type StoredFile } from '../layout/inventory.js';
import type { Location } from '../layout/location.js';
import { originalOf } from '../layout/names.js';
import { Buffers } from '../local/buffers.js';
import { forEach } from '../local/concurrency.js';
import { Problems } from '../report/problems.js';
import { Tally } from '../report/tally.js';
import { Downloader } from './downloader.js';
import { listFiles } from './list.js';

const FILES_AT_ONCE = 32;
const MAX_TRIES = 3;

export async function pullTree(
  location: Location,
  directory: string,
  settings: PullSettings,
): Promise<TransferSummary> {
  settings.signal?.throwIfAborted();
  const bucket = new S3Bucket(location, settings);
  const tally = new Tally(settings.onProgress);
  await bucket.finish(fetchAll(bucket, directory, settings, tally), settings);
  return tally.summary;
}

async function fetchAll(
  bucket: S3Bucket,
  directory: string,
  { include = () => true }: PullSettings,
  tally: Tally,
): Promise<void> {
  const stored = await listFiles(bucket, (line) => tally.note(line));
  if (stored.length === 0) tally.note(`${bucket.url()} holds no files`);
  const files = stored.filter(({ path }) => include(path));
  tally.expect(files.reduce((sum, { size }) => sum + size, 0));
  await mkdir(directory, { recursive: true }).catch((cause) => {
    throw new SidelogError('ERR_LOCAL_FILE', `Cannot pull into that directory: ${cause.message}`);
  });
  const context = { bucket, buffers: new Buffers(6), tally };
  const downloader = new Downloader(context, await realpath(directory));
  const problems = new Problems();
  const fetch = (file: StoredFile): Promise<void> =>
    problems.guard(file.path, () => fetchNewest(bucket, downloader, file));
  const isAlias = ({ path }: StoredFile): boolean => originalOf(path) !== path;
  await forEach(
    files.filter((file) => !isAlias(file)),
    FILES_AT_ONCE,
    fetch,
  );
  // Aliases go last: one may match a local file, but only a file that no other stored file has
  // matched.
  await forEach(files.filter(isAlias), 1, fetch);
  problems.throwIfAny();
}

/** Fetches a file, and starts again if a running mirror replaces it meanwhile. */
async function fetchNewest(
  bucket: S3Bucket,
  downloader: Downloader,
  file: StoredFile,
  tries = 1,
): Promise<void> {
  try {
    await downloader.fetch(file);
  } catch (error) {
    if (!isObjectChanged(error) || tries === MAX_TRIES) throw error;
    const newer = new Inventory(await bucket.list({ startsWith: file.path })).get(file.path);
    if (!newer) throw error;
    await fetchNewest(bucket, downloader, newer, tries + 1);
  }
}
