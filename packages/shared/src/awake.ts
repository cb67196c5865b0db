/**
 * Calls `onTick` every `tickMs` with how long the process has been running since this call. A late
 * tick adds at most two intervals, so time spent suspended or stopped does not trigger a timeout.
 */
export function setAwakeInterval(
  onTick: (awakeMs: number) => void,
  tickMs: number,
): NodeJS.Timeout {
  let lastMs = performance.now();
  let awakeMs = 0;
  return setInterval(() => {
    const now = performance.now();
    awakeMs += Math.min(now - lastMs, 2 * tickMs);
    lastMs = now;
    onTick(awakeMs);
  }, tickMs);
}
