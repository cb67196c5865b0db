/**
 * Calls `onTick` every `tickMs` with the time for which the process has been awake since this call.
 * A late tick counts as at most two, so a suspended machine or a stopped process runs into no timeout.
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
