/** The most batches of a source that wait in memory before they are needed. */
export const LOOK_AHEAD = 4;

/**
 * Prefetches an iterator's values. An iterator that answers at once is kept one value ahead. One
 * that waits, as for a file, is asked again as soon as it answers, up to `LOOK_AHEAD` values ahead,
 * so that it works whenever the thread is free.
 */
export class LookAhead<Value> {
  /** Set while a requested value is pending. It resolves when that value arrives or fails. */
  arriving: Promise<void> | undefined;
  readonly #iterator: AsyncGenerator<Value, void>;
  readonly #discard: (value: Value) => void;
  readonly #queue: Promise<Value | undefined>[] = [];
  /** Whether the last value had to wait for the event loop, and not only for microtasks. */
  #hasWaited = false;
  #isOver = false;

  /** @param discard Gets the values that have come and are never taken. */
  constructor(iterator: AsyncGenerator<Value, void>, discard: (value: Value) => void) {
    this.#iterator = iterator;
    this.#discard = discard;
    this.#fill();
  }

  /** The next value, or nothing at the end. */
  peek(): Promise<Value | undefined> {
    return this.#queue[0];
  }

  /** Moves past the value that {@link peek} gave. */
  shift(): void {
    this.#queue.shift();
    this.#fill();
  }

  /**
   * Stops prefetching. It does not wait for the iterator, which may be stalled, and ignores its
   * errors.
   */
  close(): void {
    this.#isOver = true;
    Promise.allSettled([
      ...this.#queue.splice(0).map((next) => next.then((value) => value && this.#discard(value))),
      this.#iterator.return(),
    ]);
  }

  #fill(): void {
    const wanted = this.#hasWaited ? LOOK_AHEAD : 1;
    if (this.#isOver || this.arriving || this.#queue.length >= wanted) return;
    let hasWaited = false;
    // A `nextTick` that is queued from a microtask runs after all microtasks have run.
    queueMicrotask(() =>
      process.nextTick(() => {
        hasWaited = true;
      }),
    );
    const next = this.#iterator.next().then(({ value }) => value ?? undefined);
    this.#queue.push(next);
    const arrived = (isLast: boolean): void => {
      this.arriving = undefined;
      this.#hasWaited = hasWaited;
      this.#isOver ||= isLast;
      this.#fill();
    };
    // An error is thrown only in the iteration that needs this value, which may never come.
    this.arriving = next.then(
      (value) => arrived(value === undefined),
      () => arrived(true),
    );
  }
}
