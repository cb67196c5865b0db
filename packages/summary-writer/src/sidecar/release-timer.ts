/** Smaller backlogs keep their memory for the next one. */
const LARGE_BACKLOG_KIB = 128 * 1024;
const FIRST_DELAY_MS = 2000;
const MAX_DELAY_MS = 60_000;

/**
 * Decides when to free the memory of a large backlog. Freeing costs the caller a garbage
 * collection, and fresh pages at the next backlog. So the delay doubles with each release, and a
 * run that logs its weights every few seconds soon keeps its memory.
 */
export class ReleaseTimer {
  readonly #release: () => void;
  #delayMs = FIRST_DELAY_MS;
  #timer: NodeJS.Timeout | undefined;

  constructor(release: () => void) {
    this.#release = release;
  }

  /** Call it with the size of the backlog whenever a job ends. */
  note(backlogKiB: number): void {
    if (backlogKiB < LARGE_BACKLOG_KIB) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#delayMs = Math.min(2 * this.#delayMs, MAX_DELAY_MS);
      this.#release();
    }, this.#delayMs);
  }
}
