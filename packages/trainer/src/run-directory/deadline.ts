import { SidelogError } from '@pkg/shared/errors';

/**
 * The time that all uploads get together after a signal. The mirror may take 15 s more as the
 * process exits, and SageMaker kills a job after 120 s.
 */
const AFTER_SIGNAL_MS = 45_000;

/** The deadline that all waits for S3 share. It starts when a signal arrives. */
export class Deadline {
  readonly #limitMs: number;
  readonly #expired: Promise<never>;
  #expire!: (error: Error) => void;
  #timer: NodeJS.Timeout | undefined;

  constructor(limitMs: number = AFTER_SIGNAL_MS) {
    this.#limitMs = Math.min(limitMs, AFTER_SIGNAL_MS);
    this.#expired = new Promise((_, reject) => {
      this.#expire = reject;
    });
    this.#expired.catch(() => {});
  }

  get hasStarted(): boolean {
    return this.#timer !== undefined;
  }

  start(): void {
    const message = `The uploads did not finish within ${this.#limitMs / 1000} s of the signal`;
    const expire = (): void => this.#expire(new SidelogError('ERR_S3_DEADLINE', message));
    this.#timer ??= setTimeout(expire, this.#limitMs).unref();
  }

  /** Waits for work until the deadline, which does not cancel the work. */
  race<Result>(work: Promise<Result>): Promise<Result> {
    return Promise.race([work, this.#expired]);
  }
}
