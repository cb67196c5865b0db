import type { NdArray } from '../../protocol/jobs.js';
import { finiteExtent } from '../extent.js';

type Range = readonly [black: number, white: number];

/** How far rounding may carry a value past the end of a range that it is meant to be in. */
const SLACK = 1e-3;
/** Floats whose brightest value is below this would look black if they were read as 0 to 255. */
const DIM = 64;

/** Maps values to bytes, from the given range or the one that the data suggests. NaN is black. */
export function toBytes(array: NdArray, range?: Range): Uint8Array {
  const { data, integral } = array;
  const isBytes = data instanceof Uint8Array || data instanceof Uint8ClampedArray;
  if (isBytes && integral && !range)
    return new Uint8Array(data.buffer, data.byteOffset, data.length);

  const [black, white] = range ?? guessRange(array);
  // Halves keep the width finite when the values span all of float64.
  const scale = 255 / (white / 2 - black / 2);
  const bytes = new Uint8ClampedArray(data.length);
  for (let i = 0; i < data.length; i++) bytes[i] = (data[i] * 0.5 - black * 0.5) * scale;
  return new Uint8Array(bytes.buffer);
}

function guessRange({ data, integral }: NdArray): Range {
  const { min, max } = finiteExtent(data);
  const fits = (low: number, high: number): boolean => min >= low - SLACK && max <= high + SLACK;
  if (!integral && fits(0, 1)) return [0, 1];
  if (fits(0, 255) && (integral || max >= DIM)) return [0, 255];
  if (fits(-1, 1)) return [-1, 1];
  // A constant that fits no range becomes mid-grey.
  return min < max ? [min, max] : [Math.min(0, 2 * min), Math.max(0, 2 * min)];
}
