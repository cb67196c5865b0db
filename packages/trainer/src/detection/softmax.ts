// The two passes over a roi's logits that take most of a detector's time.

const TABLE_STEPS = 64;
/** Terms below e⁻³² are negligible, since a softmax's sum is at least 1. */
const TABLE_END = 32;
const TABLE = Float64Array.from({ length: TABLE_END * TABLE_STEPS + 1 }, (_, i) =>
  Math.exp(-i / TABLE_STEPS),
);

/** The greatest value in a range, NaN aside. */
export function maxOf(values: ArrayLike<number>, start: number, end: number): number {
  let max = Number.NEGATIVE_INFINITY;
  for (let i = start; i < end; i++) if (values[i] > max) max = values[i];
  return max;
}

/**
 * The sum of exp(value − max) over a range. A lookup table and a short series are exact to float32
 * precision, and take a fraction of the time of `Math.exp`.
 */
export function sumOfExps(
  values: ArrayLike<number>,
  start: number,
  end: number,
  max: number,
): number {
  let sum = 0;
  for (let i = start; i < end; i++) {
    const below = max - values[i];
    if (below > TABLE_END) continue;
    const index = (below * TABLE_STEPS) | 0;
    const rest = index * (1 / TABLE_STEPS) - below;
    sum += TABLE[index] * (1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6))));
  }
  return sum;
}
