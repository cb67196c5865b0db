// Chooses the stored path of a growing file. It is the file's own unless that would overwrite
// other data, or keep a running TensorBoard from seeing the file.
import { agree } from '../bucket/compare.js';
import { eventAlias, kindOf, logAlias, originalOf } from '../layout/names.js';
import type { LocalFile } from '../local/walk.js';
import type { UploadContext } from './context.js';

/** A file that was last written this long before the newest stored one is history, not news. */
const HISTORY_MS = 60_000;

/** The stored path whose bytes agree with the file's, or else a free one. */
export function place(
  context: UploadContext,
  file: LocalFile,
  localPaths: ReadonlySet<string>,
): Promise<string> {
  return (kindOf(file.path) === 'events' ? placeEvents : placeLog)(context, file, localPaths);
}

async function placeEvents(
  context: UploadContext,
  file: LocalFile,
  localPaths: ReadonlySet<string>,
): Promise<string> {
  const run = context.inventory.eventFilesBeside(file.path);
  const name = file.path.slice(file.path.lastIndexOf('/') + 1);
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
  localPaths: ReadonlySet<string>,
): Promise<string> {
  for (let nth = 1; ; nth++) {
    const path = logAlias(file.path, nth);
    if (nth > 1 && localPaths.has(path)) continue;
    const stored = context.inventory.get(path);
    if (!stored || (await agree(context, stored, file))) return path;
  }
}
