import pLimit, { type LimitFunction } from 'p-limit';

/** A thread takes about this long to start, so a backlog that is gone sooner needs no more of them. */
const GROW_AFTER_MS = 100;

/** A concurrency limit that starts low, and doubles each time a backlog persists, up to `most`. */
export class GrowingLimit {
  readonly #least: number;
  readonly #most: number;
  readonly #limit: LimitFunction;
  #timer: NodeJS.Timeout | undefined;

  constructor(least: number, most: number) {
    this.#least = least;
    this.#most = most;
    this.#limit = pLimit(least);
  }

  run<Result>(task: () => Promise<Result>): Promise<Result> {
    const limit = this.#limit;
    if (limit.activeCount === 0) limit.concurrency = this.#least;
    if (limit.activeCount >= limit.concurrency) this.#growLater();
    return limit(() => {
      if (limit.pendingCount === 0) this.#cancelGrowth();
      return task();
    });
  }

  #growLater(): void {
    if (this.#timer || this.#limit.concurrency === this.#most) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#limit.concurrency = Math.min(2 * this.#limit.concurrency, this.#most);
      this.#growLater();
    }, GROW_AFTER_MS);
  }

  #cancelGrowth(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
