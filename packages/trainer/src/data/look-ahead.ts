/** The most batches of a source that wait in memory before they are needed. */
export const LOOK_AHEAD = 4;

/**
 * Asks an iterator for its values before they are needed. One that answers at once is kept one value
 * ahead. One that waits for something, such as a file, is asked again as soon as it has answered,
 * so that it goes on working whenever the thread is free.
 */
export class LookAhead<Value> {
  /** Resolves when the value that was asked for last has come or failed. It is unset from then on. */
  arriving: Promise<void> | undefined;
  readonly #iterator: AsyncGenerator<Value, void>;
  readonly #discard: (value: Value) => void;
  readonly #queue: Promise<Value | undefined>[] = [];
  /** Whether the last value took more than the work that the thread could do at once. */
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

  /** The iterator may be stalled, so nothing waits for it, and there is no use for its errors. */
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
    // A tick that is asked for by a promise's callback runs once no such callback is left.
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
    // An error belongs to the iteration that needs this value, which may never come.
    this.arriving = next.then(
      (value) => arrived(value === undefined),
      () => arrived(true),
    );
  }
}
