/** Whether a count of finished iterations or epochs is a multiple of `interval`, if there is one. */
export function isEvery(count: number, interval: number | undefined): boolean {
  return interval !== undefined && count % interval === 0;
}
