// Moves single checkpoints between the disk and S3.
import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pull, push } from '@pkg/s3-sync';
import { openObjects } from '@pkg/s3-sync/internal';
import { connectionOf, type Place } from '../../run-directory/place.js';
import { damageReport, verify } from '../folder.js';
import { FOLDER, MANIFEST } from '../format.js';
import { belongsTo } from './files.js';

function urlOf({ s3Dir = '' }: Place, name: string): string {
  return `${s3Dir.replace(/\/+$/, '')}/${FOLDER}/${name}`;
}

/** Sends a checkpoint. Gives false if the user has removed it from the disk, before or meanwhile. */
export async function upload(place: Place, name: string): Promise<boolean> {
  const path = join(place.workDir, FOLDER, name);
  const isOnDisk = (): boolean => existsSync(join(path, MANIFEST));
  if (!isOnDisk()) return false;
  // A push skips files that vanish while it runs.
  await push(path, urlOf(place, name), { ...connectionOf(place), last: [MANIFEST] });
  return isOnDisk();
}

/**
 * Fetches a checkpoint, which appears on disk whole or not at all, and replaces any folder of its
 * name. If the copy in S3 is damaged, it gives a report instead.
 */
export async function download(place: Place, name: string): Promise<string | undefined> {
  const path = join(place.workDir, FOLDER, name);
  const draft = `${path}.tmp`;
  const options = { recursive: true, force: true };
  try {
    await pull(urlOf(place, name), draft, connectionOf(place));
    try {
      await verify(draft);
    } catch (error) {
      return damageReport(urlOf(place, name), error);
    }
    await rm(path, options);
    await rename(draft, path);
    return undefined;
  } finally {
    await rm(draft, options);
  }
}

/** The text of a checkpoint's manifest in S3, which is empty if there is none. */
export async function storedManifest(place: Place, name: string): Promise<string> {
  const objects = await openObjects(place.s3Dir as string, connectionOf(place));
  const manifest = await objects
    .read(`${FOLDER}/${name}/${MANIFEST}`)
    .finally(() => objects.close());
  return manifest?.text ?? '';
}

/** Removes checkpoints, and uploads that were cut short. Those of another run stay. */
export async function remove(
  place: Place,
  names: string[],
  run: string | undefined,
): Promise<void> {
  const objects = await openObjects(place.s3Dir as string, connectionOf(place));
  try {
    for (const name of names) {
      const manifestKey = `${FOLDER}/${name}/${MANIFEST}`;
      const manifest = await objects.read(manifestKey);
      if (manifest && !belongsTo(manifest.text, run)) continue;
      // The manifest goes first, so that a half-removed checkpoint is not mistaken for a whole one.
      if (manifest) await objects.delete(manifestKey);
      for (const key of await objects.keysIn(`${FOLDER}/${name}`)) await objects.delete(key);
    }
  } finally {
    await objects.close();
  }
}
