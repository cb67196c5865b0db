import type { Numbers } from '../protocol/jobs.js';

/** The least and greatest finite value. With none, `min` is above `max`. */
export function finiteExtent(values: Numbers): { min: number; max: number } {
  let min = Number.POSITIVE_INFINITY;
  let max = Number.NEGATIVE_INFINITY;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (value < min && value !== Number.NEGATIVE_INFINITY) min = value;
    if (value > max && value !== Number.POSITIVE_INFINITY) max = value;
  }
  return { min, max };
}
