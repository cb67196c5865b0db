import type { Cluster } from '../distributed/cluster.js';
import { isSignal } from './signals.js';

/** Whether a run is to end early, and why. */
export class Ending {
  /** A hook's reason, or the name of a signal. */
  reason: string | undefined;
  /** The errors so far. The run throws the first. */
  readonly errors: unknown[] = [];
  /** Called when the run is asked to stop, to end a wait for data. */
  onStop: (() => void) | undefined;
  readonly #cluster: Cluster;
  readonly #onSignal: () => void;
  #isAgreed = false;

  constructor(cluster: Cluster, onSignal: () => void) {
    this.#cluster = cluster;
    this.#onSignal = onSignal;
  }

  get isStopping(): boolean {
    return this.#isAgreed || this.reason !== undefined || this.errors.length > 0;
  }

  /** Whether to interrupt a validation. A signal or an error does; a hook's stop lets it finish. */
  get isUrgent(): boolean {
    return isSignal(this.reason) || this.errors.length > 0;
  }

  /** The first reason counts, unless a signal follows. */
  stop(reason: string): void {
    if (!isSignal(this.reason)) this.reason = isSignal(reason) ? reason : (this.reason ?? reason);
    if (isSignal(reason)) this.#onSignal();
    this.onStop?.();
  }

  /** Records an error, and returns whether it is a new one. */
  fail(error: unknown): boolean {
    if (this.errors.includes(error)) return false;
    this.errors.push(error);
    return true;
  }

  /** Stops the run for an error that arose outside its loop. */
  abort(error: unknown): void {
    this.fail(error);
    this.onStop?.();
  }

  /** Whether any rank wants to stop. If so, all ranks stop, and share their reasons. */
  agree(): boolean {
    if (!this.#cluster.any(this.isStopping)) return false;
    this.#isAgreed = true;
    for (const reason of this.#cluster.gather(this.reason))
      if (reason !== undefined) this.stop(reason);
    return true;
  }
}
