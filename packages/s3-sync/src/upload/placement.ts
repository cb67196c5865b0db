// Decides under which path a growing file is stored, and whether it continues what is stored there.
import { posix } from 'node:path';
import { compare } from '../bucket/compare.js';
import { storedSource } from '../bucket/put-segment.js';
import type { StoredFile } from '../layout/inventory.js';
import { eventAlias, originalOf } from '../layout/names.js';
import { type Digest, fileChanged } from '../local/read.js';
import { type LocalFile, lookAgain, sourceOf } from '../local/walk.js';
import type { Pass, UploadContext } from './context.js';
import { listFileAgain, listRunAgain } from './listing.js';

/**
 * A file last written this long before the newest stored one counts as history rather than a live
 * file.
 */
const HISTORY_MS = 60_000;

/** Where a file goes. */
export interface Placement {
  path: string;
  /**
   * The digests of the stored bytes that the file has too. Without them, the upload starts from the
   * beginning.
   */
  digests?: Digest[];
}

/**
 * An event file keeps its path, unless that would overwrite other events or keep a running
 * TensorBoard from seeing it.
 *
 * @param localPaths The local event files.
 */
export async function placeEvents(
  context: UploadContext,
  file: LocalFile,
  { isListingFresh }: Pass,
  localPaths: ReadonlySet<string>,
): Promise<Placement> {
  const name = posix.basename(file.path);
  if (!isListingFresh) await listRunAgain(context, file.path);
  const run = context.inventory.eventFilesBeside(file.path);
  const namesakes = run.filter(
    ({ path }) =>
      path === file.path ||
      (path.endsWith(name) && originalOf(path) === file.path && !localPaths.has(path)),
  );
  for (const stored of namesakes) {
    const digests = await compare(context, stored, file);
    if (digests) return { path: stored.path, digests };
  }
  if (run.length === 0) return { path: file.path };

  const newest = run.reduce((a, b) => (a.last.key > b.last.key ? a : b));
  // TensorBoard never goes back to a key that sorts before the one it is reading. Another machine's
  // clock or host name can bring that about.
  const wouldBeMissed =
    file.path < newest.last.key &&
    !localPaths.has(newest.path) &&
    file.modifiedMs > newest.last.modifiedMs - HISTORY_MS;
  const isTaken = context.inventory.get(file.path) !== undefined;
  return { path: isTaken || wouldBeMissed ? eventAlias(file.path, newest.path) : file.path };
}

/** A log always keeps its path. Its upload starts again there if it was rewritten or truncated. */
export async function placeLog(
  context: UploadContext,
  file: LocalFile,
  { isListingFresh }: Pass,
): Promise<Placement> {
  const { path } = file;
  if (!isListingFresh) await listFileAgain(context, path);
  const stored = context.inventory.get(path);
  const digests = stored && (await compare(context, stored, file));
  return digests && !(await isCutBack(context, stored, file)) ? { path, digests } : { path };
}

/** A log that is only the start of the stored one was either truncated, or is an old copy of it. */
async function isCutBack(
  { bucket, ours }: UploadContext,
  stored: StoredFile,
  file: LocalFile,
): Promise<boolean> {
  if (stored.size <= file.size) return false;
  // Another push may have sent what the file has gained since the walk.
  if (lookAgain(file).size > file.size) throw fileChanged(file.fullPath);
  return ours.has(file.path) || (await storedSource(bucket, stored.last.key)) === sourceOf(file);
}
