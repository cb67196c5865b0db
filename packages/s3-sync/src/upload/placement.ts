// Chooses the stored path of a growing file. It is the file's own unless that would overwrite
// other data, or keep a running TensorBoard from seeing the file.
import { posix } from 'node:path';
import { agree } from '../bucket/compare.js';
import type { StoredFile } from '../layout/inventory.js';
import { eventAlias, kindOf, logAlias, originalOf, parseKey } from '../layout/names.js';
import type { LocalFile } from '../local/walk.js';
import type { UploadContext } from './context.js';

/** A file that was last written this long before the newest stored one is history, not news. */
const HISTORY_MS = 60_000;

/** What is known of the tree and the prefix during one pass. */
export interface Surroundings {
  /** The local files of the same kind. */
  localPaths: ReadonlySet<string>;
  /** The listing was made for this pass. Later, another process may have pushed to the prefix. */
  isListingFresh: boolean;
}

/** The stored path whose bytes agree with the file's, or else a free one. */
export function place(
  context: UploadContext,
  file: LocalFile,
  around: Surroundings,
): Promise<string> {
  return (kindOf(file.path) === 'events' ? placeEvents : placeLog)(context, file, around);
}

async function placeEvents(
  context: UploadContext,
  file: LocalFile,
  { localPaths, isListingFresh }: Surroundings,
): Promise<string> {
  const name = posix.basename(file.path);
  if (!isListingFresh) {
    const known = context.inventory.eventFilesBeside(file.path);
    await listAgain(
      context,
      file.path.slice(0, -name.length),
      known,
      (path) => kindOf(path) === 'events',
    );
  }
  const run = context.inventory.eventFilesBeside(file.path);
  const namesakes = run.filter(
    ({ path }) =>
      path === file.path ||
      (path.endsWith(name) && originalOf(path) === file.path && !localPaths.has(path)),
  );
  for (const stored of namesakes) {
    if (await agree(context, stored, file)) return stored.path;
  }
  if (run.length === 0) return file.path;

  const newest = run.reduce((a, b) => (a.last.key > b.last.key ? a : b));
  // TensorBoard never goes back to a key that sorts before the one it is reading. Another machine's
  // clock or host name can bring that about.
  const wouldBeMissed =
    file.path < newest.last.key &&
    !localPaths.has(newest.path) &&
    file.modifiedMs > newest.last.modifiedMs - HISTORY_MS;
  const isTaken = context.inventory.get(file.path) !== undefined;
  return isTaken || wouldBeMissed ? eventAlias(file.path, newest.path) : file.path;
}

async function placeLog(
  context: UploadContext,
  file: LocalFile,
  { localPaths, isListingFresh }: Surroundings,
): Promise<string> {
  for (let nth = 1; ; nth++) {
    const path = logAlias(file.path, nth);
    if (nth > 1 && localPaths.has(path)) continue;
    if (!isListingFresh) {
      const known = context.inventory.get(path);
      await listAgain(context, path, known ? [known] : [], (listed) => listed === path);
    }
    const stored = context.inventory.get(path);
    if (!stored || (await agree(context, stored, file))) return path;
  }
}

/** Replaces what is known of some files by a new listing of them. */
async function listAgain(
  { bucket, inventory }: UploadContext,
  startsWith: string,
  known: StoredFile[],
  isWanted: (path: string) => boolean,
): Promise<void> {
  const objects = await bucket.list({ startsWith });
  for (const file of known) inventory.forget(file);
  for (const object of objects) {
    if (isWanted(parseKey(object.key).path)) inventory.record(object);
  }
}
