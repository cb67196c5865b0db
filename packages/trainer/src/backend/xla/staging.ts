import type { DeviceThread } from './device-thread.js';

/**
 * The caller blocks while uploads of this many bytes are under way. It is also the limit on idle
 * blocks.
 */
const MAX_BYTES = 256 * 2 ** 20;

/** Shared memory that carries uploads to the device's thread. A used block is quicker to fill. */
export class Staging {
  readonly #thread: DeviceThread;
  /** Oldest first. */
  readonly #busy: { block: SharedArrayBuffer; batch: number }[] = [];
  readonly #idle: SharedArrayBuffer[] = [];
  #busyBytes = 0;
  #idleBytes = 0;

  constructor(thread: DeviceThread) {
    this.#thread = thread;
  }

  /** Whether the device's thread must catch up before more is staged. */
  get isFull(): boolean {
    while (this.#busy.length > 0 && this.#thread.isDone(this.#busy[0].batch)) {
      const [{ block }] = this.#busy.splice(0, 1);
      this.#busyBytes -= block.byteLength;
      this.#idleBytes += block.byteLength;
      this.#idle.push(block);
    }
    while (this.#idleBytes > MAX_BYTES) this.#idleBytes -= this.#idle.splice(0, 1)[0].byteLength;
    return this.#busyBytes >= MAX_BYTES;
  }

  /** A block that stays taken until the next batch of commands has been carried out. */
  take(byteLength: number): SharedArrayBuffer {
    // Sizes are rounded up to an eighth of a power of two, so that batches of similar size can
    // reuse a block.
    const step = 2 ** Math.max(0, Math.floor(Math.log2(byteLength)) - 3);
    const size = Math.ceil(byteLength / step) * step;
    const index = this.#idle.findLastIndex((idle) => idle.byteLength === size);
    const [block] = index < 0 ? [new SharedArrayBuffer(size)] : this.#idle.splice(index, 1);
    if (index >= 0) this.#idleBytes -= size;
    this.#busy.push({ block, batch: this.#thread.nextBatch });
    this.#busyBytes += size;
    return block;
  }
}
