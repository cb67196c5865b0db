// Brings the inventory up to date with parts of the prefix.
import { posix } from 'node:path';
import type { StoredFile } from '../layout/inventory.js';
import { type Kind, kindOf, parseKey } from '../layout/names.js';
import { bareEtag } from '../layout/parts.js';
import { forEach } from '../local/concurrency.js';
import type { SharedContext } from './context.js';

const LISTINGS_AT_ONCE = 16;

/** Lists one file's objects again. */
export async function listFileAgain(context: SharedContext, path: string): Promise<void> {
  const known = context.inventory.get(path);
  await listAgain(context, path, known ? [known] : [], (listed) => listed === path);
  context.unsure.delete(path);
}

/**
 * An abandoned request may have reached S3 after its file was replaced. This finds the stored files
 * that have changed unexpectedly, so that they are compared again. Event files are never replaced.
 */
export async function findLateWrites(context: SharedContext, kind: Kind): Promise<void> {
  if (kind === 'events') return;
  const { bucket, inventory, ours } = context;
  const etagsOf = (path: string): string | undefined =>
    inventory
      .get(path)
      ?.segments.map(({ etag }) => bareEtag(etag))
      .join();
  const paths = new Set([...bucket.abandoned].map((key) => parseKey(key).path));
  const suspects = [...paths].filter((path) => ours.has(path) && kindOf(path) === kind);
  await forEach(suspects, LISTINGS_AT_ONCE, async (path) => {
    const expected = etagsOf(path);
    await listFileAgain(context, path);
    if (etagsOf(path) !== expected) ours.delete(path);
  });
}

/** Lists the event files of the run that `path` belongs to again. */
export function listRunAgain(context: SharedContext, path: string): Promise<void> {
  const folder = path.slice(0, -posix.basename(path).length);
  const known = context.inventory.eventFilesBeside(path);
  return listAgain(context, folder, known, (listed) => kindOf(listed) === 'events');
}

/**
 * Awaits requests that change a stored file, and marks the file as unsure if their outcome is
 * unknown.
 */
export function changing<T>(
  { unsure }: SharedContext,
  path: string,
  requests: Promise<T>,
): Promise<T> {
  return requests.catch((error) => {
    unsure.add(path);
    throw error;
  });
}

async function listAgain(
  { bucket, inventory }: SharedContext,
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
