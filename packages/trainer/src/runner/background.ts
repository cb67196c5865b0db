/** The run waits for its background work when this many pieces are unfinished. */
const MAX_PENDING = 2000;

/** What hooks do with values that are still on their way from the device. It runs in order. */
export class Background {
  #last: Promise<void> = Promise.resolve();
  #pending = 0;
  #failure: { error: unknown } | undefined;

  /** Gives a promise only if so much is pending that the caller should wait. */
  add<Value>(reading: Promise<Value>, use: (value: Value) => unknown): Promise<void> | undefined {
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
    return this.#pending >= MAX_PENDING ? this.#last : undefined;
  }

  /** Throws the first error so far. */
  check(): void {
    if (this.#failure) throw this.#failure.error;
  }

  /** Waits for all of it. */
  idle(): Promise<void> {
    return this.#last;
  }

  /** Waits for all of it, and throws the first error. */
  async finish(): Promise<void> {
    await this.idle();
    this.check();
  }
}
