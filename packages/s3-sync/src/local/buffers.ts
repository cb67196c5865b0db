import pLimit, { type LimitFunction } from 'p-limit';
import { MIB, PART_BYTES } from '../layout/parts.js';

/**
 * A pool of a few large buffers, which bounds memory more tightly than the garbage collector would.
 */
export class Buffers {
  readonly #limit: LimitFunction;
  #spare: Buffer[] = [];
  #users = 0;

  constructor(count: number) {
    this.#limit = pLimit(count);
  }

  /**
   * Runs `task` with a buffer of `size` bytes, which it must not keep. Small buffers bypass the
   * pool.
   */
  async use<T>(size: number, task: (bytes: Buffer) => Promise<T>): Promise<T> {
    if (size <= MIB) return task(Buffer.allocUnsafe(size));
    this.#users++;
    try {
      return await this.#limit(() => this.#lend(size, task));
    } finally {
      // Wait one turn of the event loop. By then, a transfer that continues has asked for its next
      // buffer.
      setImmediate(() => {
        if (--this.#users === 0) this.#spare = [];
      });
    }
  }

  async #lend<T>(size: number, task: (bytes: Buffer) => Promise<T>): Promise<T> {
    let buffer = this.#spare.pop();
    if (!buffer || buffer.length < size) buffer = Buffer.allocUnsafe(Math.max(size, PART_BYTES));
    const result = await task(buffer.subarray(0, size));
    this.#spare.push(buffer);
    return result;
  }
}
