import { S3Bucket } from '../bucket/bucket.js';
import type { ConnectionSettings, ListedFile } from '../caller/options.js';
import { Inventory, type StoredFile } from '../layout/inventory.js';
import type { Location } from '../layout/location.js';

export async function listTree(
  location: Location,
  settings: ConnectionSettings,
): Promise<ListedFile[]> {
  const bucket = new S3Bucket(location, settings);
  const files = await bucket.finish(listFiles(bucket), settings);
  return files.map(({ path, size }) => ({ path, size }));
}

/** The stored files, sorted by path. */
export async function listFiles(bucket: S3Bucket): Promise<StoredFile[]> {
  let { files } = new Inventory(await bucket.list());
  // A listing is no snapshot: a segment may grow, and be followed, between two of its pages.
  if (files.some(({ gaps }) => gaps.length > 0)) ({ files } = new Inventory(await bucket.list()));
  return files.sort((a, b) => (a.path < b.path ? -1 : 1));
}
