// Larger segments mean fewer objects, but more bytes sent again as the last one grows.
import type { Kind } from './names.js';
import { MIB, type Range } from './parts.js';

export const MIN_SEGMENT_BYTES: number = MIB;
export const MAX_SEGMENT_BYTES: number = 32 * MIB;
/**
 * The most old bytes that may be sent again for each new byte, once a segment has its minimum size.
 */
export const MAX_RESEND_RATIO = 6;
/**
 * TensorBoard lists a run once for each of its event objects, so its start-up time is quadratic in
 * their number. A long run's segments therefore grow to this fraction of all the bytes before them,
 * up to a bound that keeps the upload linear.
 */
const EVENTS_SHARE = 1 / 128;
const EVENTS_BOUND_BYTES = 4 * MIB;

/** Whether a file's bytes up to `size` should start a new segment rather than lengthen its last one. */
export function isFull(kind: Kind, { start, end }: Range, size: number): boolean {
  const held = end - start;
  if (held >= MAX_SEGMENT_BYTES) return true;
  const share = kind === 'events' ? Math.min(start * EVENTS_SHARE, EVENTS_BOUND_BYTES) : 0;
  return held >= Math.max(MIN_SEGMENT_BYTES, share, MAX_RESEND_RATIO * (size - end));
}
