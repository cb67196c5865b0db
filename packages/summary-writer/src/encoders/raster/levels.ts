import type { NdArray } from '../../protocol/jobs.js';
import { asFloats, type Floats, statisticsOf } from '../floats.js';

type Range = readonly [black: number, white: number];

/** How far a value may lie outside a range, through rounding, and still count as within it. */
const SLACK = 1e-3;
/** Floats whose brightest value is below this would look black if they were read as 0 to 255. */
const DIM = 64;

/** Maps values to bytes, from the given range or the one that the data suggests. NaN is black. */
export function toBytes({ data, integral }: NdArray, range?: Range): Uint8Array {
  const isBytes = data instanceof Uint8Array || data instanceof Uint8ClampedArray;
  if (isBytes && integral && !range)
    return new Uint8Array(data.buffer, data.byteOffset, data.length);

  const values = asFloats(data);
  return rescale(values, ...(range ?? guessRange(values, integral)));
}

function rescale(values: Floats, black: number, white: number): Uint8Array {
  // Halving both ends keeps the width finite when the values span all of float64.
  const halfBlack = black / 2;
  const scale = 255 / (white / 2 - halfBlack);
  const bytes = new Uint8ClampedArray(values.length);
  for (let i = 0; i < values.length; i++) bytes[i] = (values[i] * 0.5 - halfBlack) * scale;
  return new Uint8Array(bytes.buffer);
}

function guessRange(values: Floats, integral: boolean): Range {
  const { min, max } = statisticsOf(values);
  const fits = (low: number, high: number): boolean => min >= low - SLACK && max <= high + SLACK;
  if (!integral && fits(0, 1)) return [0, 1];
  if (fits(0, 255) && (integral || max >= DIM)) return [0, 255];
  if (fits(-1, 1)) return [-1, 1];
  // A constant that fits no range becomes mid-grey.
  return min < max ? [min, max] : [Math.min(0, 2 * min), Math.max(0, 2 * min)];
}
