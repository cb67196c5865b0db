import { setMaxListeners } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { setAwakeInterval } from '@pkg/shared/awake';
import { codeOf, SidelogError } from '@pkg/shared/errors';
import { isTransient } from './failures.js';

const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 30_000;
/**
 * The backoff is short while a caller waits, so that a server that has recovered is noticed soon.
 */
const MAX_AWAITED_BACKOFF_MS = 1000;
/** An endpoint that has never answered is more likely wrong than down. */
const FIRST_CONTACT_MS = 3000;
const POLL_MS = 100;

/** When a caller stops waiting. */
export interface Limits {
  /** How long requests may fail with none succeeding. */
  timeoutMs: number;
  /** How long the whole wait may take. */
  deadlineMs?: number;
  signal?: AbortSignal;
}

/**
 * Retries requests for as long as an outage lasts; only the callers that wait for them time out. So
 * a mirror catches up by itself, and meanwhile holds only the memory of the requests that it had
 * begun.
 */
export class Retries {
  readonly #onError: (error: Error) => void;
  readonly #stop = new AbortController();
  /** Cuts backoffs short. */
  #wake = new AbortController();
  #waiters = 0;
  #failing = 0;
  /** The latest failure, while any request is failing. */
  #lastError: Error | undefined;
  /** Counts the outages. If a request succeeds during one, a new one starts. */
  #outages = 0;
  #hasAnswered = false;

  constructor(onError: (error: Error) => void) {
    this.#onError = onError;
    setMaxListeners(0, this.#stop.signal, this.#wake.signal);
  }

  /** Aborts when all requests are to end. */
  get stopped(): AbortSignal {
    return this.#stop.signal;
  }

  /** Repeats `attempt` until it succeeds, fails for a lasting reason or is stopped. */
  async run<T>(attempt: () => Promise<T>): Promise<T> {
    const { signal } = this.#stop;
    let failures = 0;
    try {
      for (;;) {
        try {
          signal.throwIfAborted();
          const result = await attempt();
          this.#hasAnswered = true;
          if (this.#lastError) this.#outages++;
          return result;
        } catch (error) {
          signal.throwIfAborted();
          if (!isTransient(error)) throw error;
          if (failures++ === 0) this.#failing++;
          await this.#backOff(error as Error, failures);
        }
      }
    } finally {
      if (failures > 0 && --this.#failing === 0) this.#lastError = undefined;
    }
  }

  /** Waits for work that makes requests, within `limits`. A timeout does not cancel the work. */
  wait<T>(work: Promise<T>, limits: Limits): Promise<T> {
    let timer: NodeJS.Timeout;
    let outage = { count: this.#outages, sinceMs: 0 };
    this.#waiters++;
    this.#wakeAll();
    return new Promise<T>((resolve, reject) => {
      work.then(resolve, reject);
      timer = setAwakeInterval((awakeMs) => {
        if (outage.count !== this.#outages) outage = { count: this.#outages, sinceMs: awakeMs };
        const reason = this.#reasonToGiveUp(awakeMs, awakeMs - outage.sinceMs, limits);
        if (reason !== undefined) reject(reason);
      }, POLL_MS);
    }).finally(() => {
      clearInterval(timer);
      this.#waiters--;
    });
  }

  /** Ends all requests, present and future. */
  stop(): void {
    this.#stop.abort(new SidelogError('ERR_S3_STOPPED', 'The transfer was stopped'));
    this.#wakeAll();
  }

  async #backOff(error: Error, failures: number): Promise<void> {
    if (!this.#lastError) this.#outages++;
    this.#lastError = error;
    if (codeOf(error) === 'ERR_S3_UNAVAILABLE') this.#hasAnswered = true;
    // S3 routinely drops an occasional request, which is not worth reporting.
    if (failures >= 3 || !this.#hasAnswered) this.#onError(error);
    const maxMs = this.#waiters > 0 ? MAX_AWAITED_BACKOFF_MS : MAX_BACKOFF_MS;
    const delayMs = Math.min(FIRST_BACKOFF_MS * 2 ** (failures - 1), maxMs);
    const jitter = 0.5 + Math.random() / 2;
    await setTimeout(delayMs * jitter, undefined, { signal: this.#wake.signal }).catch(() => {});
  }

  #wakeAll(): void {
    if (this.#failing === 0) return;
    this.#wake.abort();
    this.#wake = new AbortController();
    setMaxListeners(0, this.#wake.signal);
  }

  #reasonToGiveUp(
    waitedMs: number,
    failingMs: number,
    { timeoutMs, deadlineMs, signal }: Limits,
  ): unknown {
    if (signal?.aborted) return signal.reason;
    if (deadlineMs !== undefined && waitedMs > deadlineMs) {
      const late = `The uploads did not finish within ${deadlineMs / 1000} s`;
      return this.#lastError ?? new SidelogError('ERR_S3_DEADLINE', late);
    }
    const allowedMs = this.#hasAnswered ? timeoutMs : Math.min(timeoutMs, FIRST_CONTACT_MS);
    return failingMs > allowedMs ? this.#lastError : undefined;
  }
}
