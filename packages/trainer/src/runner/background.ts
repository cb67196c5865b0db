import { runsAhead } from '../trace/lazy/lazy-backend.js';

/** The loop waits for its background work when this many pieces are unfinished. */
const MAX_PENDING = 2000;

/** Runs, in order, the hooks' callbacks that wait for values from the device. */
export class Background {
  #last: Promise<void> = Promise.resolve();
  #pending = 0;
  #failure: { error: unknown } | undefined;
  #isClosed = false;

  /**
   * Whether to queue work here. If not, there is no device to keep busy, and the work should be
   * done at once.
   */
  get isOverlapping(): boolean {
    return !this.#isClosed && runsAhead();
  }

  add<Value>(reading: Promise<Value>, use: (value: Value) => unknown): void {
    // The read may fail before its turn comes.
    reading.catch(() => {});
    this.#pending++;
    this.#last = this.#last.then(async () => {
      try {
        await use(await reading);
      } catch (error) {
        this.#failure ??= { error };
      }
      this.#pending--;
    });
  }

  /**
   * Throws the first error so far. Returns a promise if so much is pending that the loop must wait.
   */
  check(): Promise<void> | undefined {
    if (this.#failure) throw this.#failure.error;
    return this.#pending >= MAX_PENDING ? this.finish() : undefined;
  }

  /** Waits for all of it, and throws the first error. */
  async finish(): Promise<void> {
    while (this.#pending > 0) await this.#last;
    await this.check();
  }

  /** Waits for all queued work. Any later work is done at once instead of being queued. */
  async close(): Promise<void> {
    await this.finish().finally(() => {
      this.#isClosed = true;
    });
  }
}
