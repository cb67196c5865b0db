import type { S3Bucket } from '../bucket/bucket.js';
import type { Inventory } from '../layout/inventory.js';
import type { Buffers } from '../local/buffers.js';
import type { Tally } from '../report/tally.js';

/** What all the lanes of an upload share. */
export interface SharedContext {
  directory: string;
  /** The prefixes of the paths that are left out. */
  exclude: readonly string[];
  bucket: S3Bucket;
  /** The initial listing, updated with every change made since. */
  inventory: Inventory;
  /**
   * The stored files that are safe to replace or remove: this directory has held them, or they have
   * a backup.
   */
  ours: Set<string>;
  /** The paths that the inventory may be wrong about, because a request that failed may have worked. */
  unsure: Set<string>;
  tally: Tally;
  /** Warns the user, once, of something that does not fail the sync. */
  warn: (warning: Error) => void;
}

/** What one lane works with. */
export interface UploadContext extends SharedContext {
  /** Each kind of file has its own, so that none waits for another. */
  buffers: Buffers;
}

/** One pass of a lane over the tree. */
export interface Pass {
  /** The folders that it covers. `.` is the whole tree. */
  folders: ReadonlySet<string>;
  /** No later pass will follow. */
  isFinal: boolean;
  /** The listing was made for this pass. Later, another process may have pushed to the prefix. */
  isListingFresh: boolean;
}
