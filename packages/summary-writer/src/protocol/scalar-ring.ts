// Scalars travel in a ring of float64 rows in shared memory, since a message each would cost ten
// times as much. The caller announces each full page; the sidecar's timer finds part-filled ones.

/** The columns of a row. `series` stands for a writer and a tag. */
export const Column = { series: 0, value: 1, step: 2, wallTime: 3 } as const;
const ROW_LENGTH = 4;

export const PAGE_ROWS = 4096;
export const RING_ROWS: number = 32 * PAGE_ROWS;
export const RING_BYTES: number = RING_ROWS * ROW_LENGTH * Float64Array.BYTES_PER_ELEMENT;

/** The index in the ring at which the row of scalar number `count` starts. */
export function rowOf(count: number): number {
  return (count & (RING_ROWS - 1)) * ROW_LENGTH;
}
