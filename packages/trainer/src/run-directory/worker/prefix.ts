// A run directory's S3 requests, other than the mirror's. Each directory has a thread of its own,
// so the lease is renewed even while the training thread is busy.
import { basename } from 'node:path';
import { list, pull } from '@pkg/s3-sync';
import { LEASE_NAME, openObjects } from '@pkg/s3-sync/internal';
import { isEventFileName } from '@pkg/shared/event-files';
import { Lease } from '../lease.js';
import { connectionOf, type Place } from '../place.js';

let lease: Lease | undefined;

/** This also shows at once whether the prefix can be written to. */
export async function acquireLease(place: Place): Promise<void> {
  const s3Dir = place.s3Dir as string;
  const objects = await openObjects(s3Dir, connectionOf(place));
  lease = await Lease.acquire(
    {
      read: () => objects.read(LEASE_NAME),
      replace: (text, version) => objects.replace(LEASE_NAME, text, version),
      remove: () => objects.delete(LEASE_NAME),
    },
    s3Dir,
  );
}

/** Rejects if another run ever takes the prefix over, and otherwise never settles. */
export async function watchLease(): Promise<never> {
  throw await (lease as Lease).lost;
}

export async function renewLease(): Promise<void> {
  await lease?.renew();
}

export async function releaseLease(): Promise<void> {
  await lease?.release();
}

export async function listPaths(place: Place): Promise<string[]> {
  return (await list(place.s3Dir as string, connectionOf(place))).map(({ path }) => path);
}

/** Fetches those of the paths that are event files. */
export async function fetchEvents(place: Place, paths: string[]): Promise<void> {
  const wanted = new Set(paths.filter((path) => isEventFileName(basename(path))));
  const include = (path: string): boolean => wanted.has(path);
  await pull(place.s3Dir as string, place.workDir, { ...connectionOf(place), include });
}
