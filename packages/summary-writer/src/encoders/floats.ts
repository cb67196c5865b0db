// Passes over long arrays, shaped so that V8 compiles them well.
import type { Numbers } from '../protocol/jobs.js';

export type Floats = Float32Array | Float64Array;

export const CHUNK_LENGTH = 4096;

/** The values as floats. A loop that has seen more than four types of array is many times slower. */
export function asFloats(values: Numbers): Floats {
  const isFloats = values instanceof Float32Array || values instanceof Float64Array;
  return isFloats ? values : new Float64Array(values);
}

/**
 * Visits the values in chunks. V8 optimises a function that is called for each chunk as a whole.
 * One long loop would be optimised while it runs, with its sums boxed, and be five times slower.
 */
export function forEachChunk(values: Numbers, visit: (chunk: Floats) => void): void {
  for (let start = 0; start < values.length; start += CHUNK_LENGTH) {
    visit(asFloats(values.subarray(start, start + CHUNK_LENGTH)));
  }
}

export interface Statistics {
  min: number;
  max: number;
  sum: number;
  sumSquares: number;
}

/** The statistics of the finite values. With none, `min` is above `max`. */
export function statisticsOf(values: Numbers): Statistics {
  const total = {
    min: Number.POSITIVE_INFINITY,
    max: Number.NEGATIVE_INFINITY,
    sum: 0,
    sumSquares: 0,
  };
  forEachChunk(values, (chunk) => addTo(total, chunk));
  return total;
}

function addTo(total: Statistics, chunk: Floats): void {
  let min = Number.POSITIVE_INFINITY;
  let max = Number.NEGATIVE_INFINITY;
  let sum = 0;
  let sumSquares = 0;
  for (let i = 0; i < chunk.length; i++) {
    const value = chunk[i];
    if (!Number.isFinite(value)) continue;
    if (value < min) min = value;
    if (value > max) max = value;
    sum += value;
    sumSquares += value * value;
  }
  total.min = Math.min(total.min, min);
  total.max = Math.max(total.max, max);
  total.sum += sum;
  total.sumSquares += sumSquares;
}
