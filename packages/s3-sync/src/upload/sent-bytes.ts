import { kindOf } from '../layout/names.js';
import { PART_BYTES } from '../layout/parts.js';
import { type Digest, md5OfRange } from '../local/read.js';
import type { LocalFile } from '../local/walk.js';

/**
 * How much of a growing file is checked again in one sync. Checking all of it each time would be
 * quadratic.
 */
const CHECKED_BYTES = PART_BYTES;

/** The digests of what the bucket has of a file, which tell an append from a rewrite. */
export class SentBytes {
  readonly digests: Digest[] = [];
  #end = 0;
  /** The file as it was last looked at. */
  #seen: LocalFile;
  /** The digests that have not been checked since the file last changed, the next one last. */
  #unchecked: Digest[] = [];
  /** Where checking resumes after a change, so that every digest gets its turn. */
  #next = 0;
  #isRewritten = false;

  constructor(file: LocalFile, digests: readonly Digest[] = []) {
    this.#seen = file;
    for (const digest of digests) this.add(digest);
  }

  /** Whether the file has been found not to start with these bytes. */
  get isRewritten(): boolean {
    return this.#isRewritten;
  }

  /**
   * Records bytes that have been sent. A segment that is sent again replaces its earlier digest.
   */
  add(digest: Digest): void {
    if (this.digests.at(-1)?.start === digest.start) this.digests.pop();
    this.digests.push(digest);
    this.#end = Math.max(this.#end, digest.end);
  }

  /** Whether there is nothing to find out: the file has not changed since all of it was checked. */
  isSettled({ stamp }: LocalFile): boolean {
    return this.#isCurrent(stamp) && this.#unchecked.length === 0 && !this.#isRewritten;
  }

  /**
   * Whether the file still starts with what was sent. If it seems only to have grown, both ends are
   * checked now, and the middle over several calls. With `isFinal`, all of it is checked now.
   */
  async isIntact(file: LocalFile, isFinal: boolean): Promise<boolean> {
    this.#isRewritten ||= file.size < this.#end;
    if (this.#isRewritten) return false;
    const { digests } = this;
    const { stamp, inode, size } = this.#seen;
    const isSuspect = file.stamp !== stamp && (file.inode !== inode || file.size <= size);
    if (!this.#isCurrent(file.stamp)) {
      // Event files can be very long, and their writers only append.
      const isTrusted = !isSuspect && kindOf(file.path) === 'events';
      // Formats such as HDF5 change their header as they grow.
      const ends = new Set([...digests.slice(-1), ...digests.slice(0, isTrusted ? 0 : 1)]);
      for (const digest of ends) if (!(await this.#matches(file, digest))) return false;
      const others = isTrusted ? [] : digests.slice(1, -1);
      this.#next %= Math.max(others.length, 1);
      this.#unchecked = [...others.slice(this.#next), ...others.slice(0, this.#next)].reverse();
    }
    let budget = isFinal || isSuspect ? Number.POSITIVE_INFINITY : CHECKED_BYTES;
    while (this.#unchecked.length > 0 && budget > 0) {
      const digest = this.#unchecked[this.#unchecked.length - 1];
      if (!(await this.#matches(file, digest))) return false;
      budget -= digest.end - digest.start;
      this.#unchecked.pop();
      this.#next++;
    }
    this.#seen = file;
    return true;
  }

  #isCurrent(stamp: string): boolean {
    return stamp === this.#seen.stamp && !this.#seen.mayChangeUnseen;
  }

  async #matches({ fullPath }: LocalFile, digest: Digest): Promise<boolean> {
    this.#isRewritten = !digest.md5.equals(await md5OfRange(fullPath, digest));
    return !this.#isRewritten;
  }
}
