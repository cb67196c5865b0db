import { runsAhead } from '../trace/lazy/lazy-backend.js';

/** The loop waits for its background work when this many pieces are unfinished. */
const MAX_PENDING = 2000;

/** What hooks do with values that are still on their way from the device. It runs in order. */
export class Background {
  #last: Promise<void> = Promise.resolve();
  #pending = 0;
  #failure: { error: unknown } | undefined;
  #isClosed = false;

  /** Whether work should be added here. Otherwise there is no device to keep busy meanwhile. */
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

  /** Throws the first error so far. Gives a promise if so much is pending that the loop must wait. */
  check(): Promise<void> | undefined {
    if (this.#failure) throw this.#failure.error;
    return this.#pending >= MAX_PENDING ? this.finish() : undefined;
  }

  /** Waits for all of it, and throws the first error. */
  async finish(): Promise<void> {
    while (this.#pending > 0) await this.#last;
    await this.check();
  }

  /** Finishes, after which work is done at once. */
  async close(): Promise<void> {
    await this.finish().finally(() => {
      this.#isClosed = true;
    });
  }
}
