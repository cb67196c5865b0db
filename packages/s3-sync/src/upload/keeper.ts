import { randomBytes } from 'node:crypto';
import { lstat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import { isObjectChanged } from '../bucket/failures.js';
import { copy } from '../bucket/multipart.js';
import { kindOf, originalOf, REPLACED_FOLDER } from '../layout/names.js';
import { ifPresent } from '../local/read.js';
import type { UploadContext } from './context.js';

/** Sees to it that no overwrite or removal destroys a file that this directory never held. */
export class Keeper {
  readonly #context: UploadContext;
  readonly #folder: string;

  constructor(context: UploadContext) {
    this.#context = context;
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
    this.#folder = `${REPLACED_FOLDER}/${time}-${randomBytes(2).toString('hex')}`;
  }

  /** Copies a stored file aside, unless it is ours. */
  async keep(path: string): Promise<void> {
    const { bucket, inventory, ours, warn } = this.#context;
    const stored = inventory.get(path);
    if (!stored || ours.has(path)) return;
    for (const segment of stored.segments) {
      await copy(bucket, segment, `${this.#folder}/${segment.key}`).catch((error) => {
        // Someone else has deleted it since the listing.
        if (!isObjectChanged(error)) throw error;
      });
    }
    ours.add(path);
    const message = `Earlier versions of some files were moved to ${bucket.url(this.#folder)}`;
    warn(new SidelogError('ERR_S3_REPLACED', message));
  }

  /**
   * Deletes the stored files at or below a path that the directory no longer has, event files
   * excepted. The `last` files go first, so that none outlives what it vouches for.
   */
  async remove(target: string, last: readonly string[]): Promise<void> {
    const { bucket, directory, inventory, ours } = this.#context;
    const exists = (path: string): Promise<unknown> => ifPresent(lstat(join(directory, path)));
    const rank = (path: string): number => (last.includes(posix.basename(path)) ? 0 : 1);
    const doomed = inventory.files
      .filter(({ path }) => `${path}/`.startsWith(`${target}/`) && kindOf(path) !== 'events')
      .sort((a, b) => rank(a.path) - rank(b.path));
    for (const file of doomed) {
      const { path, segments } = file;
      if ((await exists(path)) || (await exists(originalOf(path)))) continue;
      await this.keep(path);
      for (const { key } of segments.toReversed()) await bucket.delete(key);
      inventory.forget(file);
      ours.delete(path);
    }
  }
}
