const ALIGNMENT = 64;

/** The bytes that an array takes up in the arena. */
export function aligned(bytes: number): number {
  return Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
}

/** A stretch of the arena. */
export interface Block {
  buffer: SharedArrayBuffer;
  /** Where the data may start. */
  offset: number;
  /** The block's header: the sidecar clears it when the block may be used again. */
  busy: Int32Array;
}

/**
 * Shared memory for large snapshots. A copy into used memory takes a fraction of the time of one
 * into fresh memory, and no thread's garbage collector has a say in when the space comes back.
 * Blocks go as low as they fit, so only as much is ever touched as was pending at once.
 */
export class Arena {
  #buffer = new SharedArrayBuffer(0);
  /** In order of address. */
  #blocks: { start: number; end: number; busy: Int32Array }[] = [];

  /** Finds room for `bytes`, or returns nothing if blocks must come back first. */
  allocate(bytes: number, capacity: number): Block | undefined {
    this.#blocks = this.#blocks.filter(({ busy }) => Atomics.load(busy, 0) !== 0);
    const size = ALIGNMENT + bytes;
    if (this.#blocks.length === 0 && this.#buffer.byteLength < Math.max(size, capacity)) {
      this.#buffer = new SharedArrayBuffer(size > capacity ? aligned(size * 1.25) : capacity);
    }

    let start = 0;
    let index = 0;
    while (index < this.#blocks.length && this.#blocks[index].start - start < size) {
      start = this.#blocks[index++].end;
    }
    if (start + size > this.#buffer.byteLength) return undefined;

    const busy = new Int32Array(this.#buffer, start, 1).fill(1);
    this.#blocks.splice(index, 0, { start, end: start + size, busy });
    return { buffer: this.#buffer, offset: start + ALIGNMENT, busy };
  }
}
