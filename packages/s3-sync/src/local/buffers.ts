import pLimit, { type LimitFunction } from 'p-limit';
import { MIB, PART_BYTES } from '../layout/parts.js';

/** Lends a few large buffers in turn, which bounds memory more tightly than the garbage collector. */
export class Buffers {
  readonly #limit: LimitFunction;
  #spare: Buffer[] = [];
  #users = 0;

  constructor(count: number) {
    this.#limit = pLimit(count);
  }

  /** Runs `task` with a buffer of `size` bytes, which it must not keep. Small ones need no turn. */
  async use<T>(size: number, task: (bytes: Buffer) => Promise<T>): Promise<T> {
    if (size <= MIB) return task(Buffer.allocUnsafe(size));
    this.#users++;
    try {
      return await this.#limit(() => this.#lend(size, task));
    } finally {
      // A turn of the event loop later, a transfer that goes on has asked for its next buffer.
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
