import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM'] as const;
/** A terminal signals the whole process group and npm passes it on, so one Ctrl-C can come twice. */
const ECHO_MS = 100;

type Signal = (typeof SIGNALS)[number];

/** Whether a run's `stopReason` is a signal. */
export function isSignal(reason: string | undefined): reason is Signal {
  return SIGNALS.includes(reason as Signal);
}

/**
 * Reports the first SIGINT or SIGTERM and exits on the second. Returns a function that stops
 * watching.
 */
export function watchSignals(onFirst: (signal: Signal) => void): () => void {
  let firstAt: number | undefined;
  const listener = (signal: Signal): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      onFirst(signal);
    } else if (performance.now() - firstAt > ECHO_MS) exitBy(signal);
  };
  for (const signal of SIGNALS) process.on(signal, listener);
  return () => {
    for (const signal of SIGNALS) process.off(signal, listener);
  };
}

/** Lets a signal end the process, as it would have without the run, unless the program handles it. */
export function yieldToSignal(reason: string | undefined): void {
  if (isSignal(reason) && process.listenerCount(reason) === 0) exitBy(reason);
}

function exitBy(signal: Signal): never {
  process.exit(128 + constants.signals[signal]);
}
