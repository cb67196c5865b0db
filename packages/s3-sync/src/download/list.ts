import { S3Bucket } from '../bucket/bucket.js';
import type { ConnectionSettings, ListedFile } from '../caller/options.js';
import { Inventory, type StoredFile } from '../layout/inventory.js';
import type { Location } from '../layout/location.js';
import { isPlainPath } from '../layout/names.js';

export async function listTree(
  location: Location,
  settings: ConnectionSettings,
): Promise<ListedFile[]> {
  const bucket = new S3Bucket(location, settings);
  const files = await bucket.finish(listFiles(bucket), settings);
  return files.map(({ path, size }) => ({ path, size }));
}

/** The stored files, sorted by path. */
export async function listFiles(
  bucket: S3Bucket,
  note?: (line: string) => void,
): Promise<StoredFile[]> {
  let inventory = new Inventory(await bucket.list());
  // A listing is not atomic: between two of its pages, a segment may grow and a new one may follow
  // it.
  if (inventory.files.some(({ gaps }) => gaps.length > 0))
    inventory = new Inventory(await bucket.list());

  // A bucket can hold a file and a folder of one name, and the first release left both. A disk cannot.
  for (const file of inventory.files) {
    const below = inventory.filesBelow(file.path);
    if (below.length === 0 || !isPlainPath(file.path)) continue;
    const isFileNewer = below.every(({ last }) => last.modifiedMs < file.last.modifiedMs);
    for (const older of isFileNewer ? below : [file]) inventory.forget(older);
    note?.(
      `${bucket.url(file.path)} is both a file and a folder. The older, the ${isFileNewer ? 'folder' : 'file'}, is left out`,
    );
  }
  return inventory.files.sort((a, b) => (a.path < b.path ? -1 : 1));
}
