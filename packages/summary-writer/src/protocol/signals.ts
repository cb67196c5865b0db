/**
 * The cells of a shared Int32Array through which the threads see each other's progress without an
 * event loop. The two cells that change most have cache lines of their own.
 */
export const Signal = {
  /** Scalars the caller has put in the ring. Like the next count, it wraps at 2³². */
  scalarsLogged: 0,
  /** Scalars the sidecar has taken out. */
  scalarsTaken: 32,
  /** The size of the jobs that are posted and not yet appended. */
  pendingKiB: 33,
  /**
   * The heartbeat: it changes whenever the sidecar makes progress or ticks. A blocked caller waits
   * on it.
   */
  pulse: 34,
  /** Exit commands the sidecar has finished. */
  exitsDone: 35,
  /** Non-zero once the sidecar has ended. */
  stopped: 36,
  /** Non-zero while notices wait on the port, for a caller that never yields. */
  hasNotices: 64,
} as const;

export const SIGNALS_BYTES: number = 96 * Int32Array.BYTES_PER_ELEMENT;

/** Wakes the caller, if it is blocked, to look at the signals again. */
export function pulse(signals: Int32Array): void {
  Atomics.add(signals, Signal.pulse, 1);
  Atomics.notify(signals, Signal.pulse);
}
