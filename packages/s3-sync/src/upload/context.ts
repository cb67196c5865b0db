import type { S3Bucket } from '../bucket/bucket.js';
import type { Inventory } from '../layout/inventory.js';
import type { Buffers } from '../local/buffers.js';
import type { Tally } from '../report/tally.js';

/** What the parts of an upload work with. */
export interface UploadContext {
  directory: string;
  /** The beginnings of the paths that are left out. */
  exclude: readonly string[];
  bucket: S3Bucket;
  /** The listing from the start, kept up with what has been done since. */
  inventory: Inventory;
  /** The stored files that may be replaced or removed: this directory held them, or a copy is kept. */
  ours: Set<string>;
  /** Each kind of file has its own, so that none waits for another. */
  buffers: Buffers;
  tally: Tally;
  /** Tells the user, once, of something that does not fail the sync. */
  warn: (warning: Error) => void;
}
