import { randomBytes } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import pLimit from 'p-limit';
import { isObjectChanged } from '../bucket/failures.js';
import { copy } from '../bucket/multipart.js';
import type { StoredFile } from '../layout/inventory.js';
import { foldersAbove, isWithin, kindOf, originalOf, REPLACED_FOLDER } from '../layout/names.js';
import { fileChanged, ifPresent } from '../local/read.js';
import type { SharedContext } from './context.js';
import { changing, listFileAgain } from './listing.js';

/**
 * Does all the deleting in the bucket. A stored file that this directory never held is backed up
 * first.
 */
export class Deleter {
  readonly #context: SharedContext;
  readonly #folder: string;
  /**
   * The last backup version that used each path as a file. Keys that end in `/` are for its use as
   * a folder.
   */
  readonly #versions = new Map<string, number>();
  /** Runs one at a time, because several uploads may find the same stored file in their way. */
  readonly #mutex = pLimit(1);

  constructor(context: SharedContext) {
    this.#context = context;
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
    this.#folder = `${REPLACED_FOLDER}/${time}-${randomBytes(2).toString('hex')}`;
  }

  /**
   * Prepares a path for a new version of its file. It backs up the stored version, and deletes the
   * later segments, which would otherwise be joined to the new first one.
   */
  async prepareToReplace(path: string, { backsUpOurs }: { backsUpOurs: boolean }): Promise<void> {
    await this.#backUp(path, backsUpOurs);
    await this.#delete(path, 1);
  }

  /** Deletes the later segments of a file whose first object now holds it all. It is whole even if they stay. */
  async deleteJoinedSegments(path: string): Promise<void> {
    await this.#delete(path, 1).catch((error) => {
      if (codeOf(error) !== 'ERR_S3_ACCESS_DENIED') throw error;
      const { bucket, warn } = this.#context;
      const message = `${bucket.url(path)} is whole, but its segments stay beside it. ${messageOf(error)}`;
      warn(new SidelogError('ERR_S3_ACCESS_DENIED', message));
    });
  }

  /**
   * Moves aside whatever blocks `path`: a stored file where it needs a folder, or a stored folder
   * of its name.
   */
  async makeWayFor(path: string): Promise<void> {
    const { directory, inventory } = this.#context;
    const obstacles = (): StoredFile[] => [
      ...foldersAbove(path).flatMap((folder) => inventory.get(folder) ?? []),
      ...inventory.filesBelow(path),
    ];
    await this.#relistUnsure(
      (other) => other !== path && (isWithin(other, path) || isWithin(path, other)),
    );
    if (obstacles().length === 0) return;
    await this.#mutex(async () => {
      for (const obstacle of obstacles()) {
        if (await this.#isOnDisk(obstacle.path)) throw fileChanged(join(directory, path));
        await this.#backUp(obstacle.path, true);
        await this.#delete(obstacle.path, 0);
      }
    });
  }

  /**
   * Deletes the stored files at or below a path that the directory no longer has, except event
   * files. The `last` files go first, so that a manifest never outlives the files that it lists.
   */
  async remove(target: string, last: readonly string[]): Promise<void> {
    const { inventory } = this.#context;
    const rank = (path: string): number => (last.includes(posix.basename(path)) ? 0 : 1);
    await this.#relistUnsure((path) => isWithin(target, path));
    const toDelete = [inventory.get(target) ?? [], inventory.filesBelow(target)]
      .flat()
      .filter(({ path }) => kindOf(path) !== 'events')
      .sort((a, b) => rank(a.path) - rank(b.path));
    for (const { path } of toDelete) {
      if ((await this.#isOnDisk(path)) || (await this.#isOnDisk(originalOf(path)))) continue;
      await this.#backUp(path, false);
      await this.#delete(path, 0);
    }
  }

  /**
   * Backs up a stored file and warns the user. A file of ours gets a backup only with
   * `backsUpOurs`, and no warning.
   */
  async #backUp(path: string, backsUpOurs: boolean): Promise<void> {
    const { bucket, inventory, ours, warn } = this.#context;
    const stored = inventory.get(path);
    const isOurs = ours.has(path);
    if (!stored || (isOurs && (!backsUpOurs || stored.size === 0))) return;
    const version = this.#claimVersion(path);
    const folder = version === 1 ? this.#folder : `${this.#folder}-${version}`;
    for (const segment of stored.segments) {
      await copy(bucket, segment, `${folder}/${segment.key}`).catch((error) => {
        // Someone else has deleted it since the listing.
        if (!isObjectChanged(error)) throw error;
      });
    }
    if (isOurs) return;
    ours.add(path);
    const message = `Earlier versions of some files were moved to ${bucket.url(folder)}`;
    warn(new SidelogError('ERR_S3_REPLACED', message));
  }

  /**
   * Each backup version has its own folder. This reserves the first one in which the path collides
   * with nothing.
   */
  #claimVersion(path: string): number {
    const versionOf = (name: string): number => this.#versions.get(name) ?? 0;
    const above = foldersAbove(path);
    const version = 1 + Math.max(...[path, `${path}/`, ...above].map(versionOf));
    this.#versions.set(path, version);
    for (const folder of above)
      this.#versions.set(`${folder}/`, Math.max(versionOf(`${folder}/`), version));
    return version;
  }

  /** Deletes the segments that start at `from` or later, the last first so that no gap opens. */
  async #delete(path: string, from: number): Promise<void> {
    const { bucket, inventory, ours } = this.#context;
    const toDelete = inventory.get(path)?.segments.filter(({ start }) => start >= from) ?? [];
    for (const { key, start } of toDelete.toReversed()) {
      // A segment that another tool has downloaded is a file of this directory.
      if (start > 0 && (await this.#isOnDisk(key))) continue;
      await changing(this.#context, path, bucket.delete(key));
      inventory.forgetObject(key);
    }
    if (!inventory.get(path)) ours.delete(path);
  }

  /** Lists the chosen files again if a failed request has left their state unknown. */
  async #relistUnsure(isWanted: (path: string) => boolean): Promise<void> {
    for (const path of [...this.#context.unsure].filter(isWanted))
      await listFileAgain(this.#context, path);
  }

  async #isOnDisk(path: string): Promise<boolean> {
    return (await ifPresent(stat(join(this.#context.directory, path))))?.isFile() ?? false;
  }
}
