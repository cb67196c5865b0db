const ALIGNMENT = 64;

/** The bytes that an array takes up in the arena. */
export function aligned(bytes: number): number {
  return Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
}

/** An allocated range of the arena. */
export interface Block {
  buffer: SharedArrayBuffer;
  /** Where the data may start. */
  offset: number;
  /** The block's header: the sidecar clears it when the block may be used again. */
  busy: Int32Array;
}

/**
 * Shared memory for the arrays of large jobs. Copying into reused memory takes a fraction of the
 * time of copying into fresh memory, and freeing a block does not wait for any garbage collector.
 * Each block takes the lowest address that fits, so the memory touched is only the peak backlog.
 */
export class Arena {
  #buffer = new SharedArrayBuffer(0);
  /** In order of address. */
  #blocks: { start: number; end: number; busy: Int32Array }[] = [];

  /**
   * Allocates `bytes`, or returns undefined if there is no room until the sidecar frees some
   * blocks.
   */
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
