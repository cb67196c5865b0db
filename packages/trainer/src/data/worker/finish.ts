import type { Framing } from './framing.js';

/** What is done to a picture once it has its size. */
export interface Finishing {
  readonly randomShift: number;
  readonly randomFlip: boolean;
  readonly mean: readonly number[];
  readonly std: readonly number[];
}

/** Gives a function that shifts, flips and normalises decoded bytes, into an array that it reuses. */
export function finisher(
  { height, width }: Framing,
  { randomShift, randomFlip, mean, std }: Finishing,
): (pixels: Uint8Array) => Float32Array {
  // The value for each level of red, then of green, then of blue.
  const table = Float32Array.from({ length: 3 * 256 }, (_, at) => {
    const [channel, level] = [at >> 8, at & 255];
    return (level / 255 - mean[channel % mean.length]) / std[channel % std.length];
  });
  const values = new Float32Array(height * width * 3);
  const black = randomShift > 0 ? values.map((_, at) => table[256 * (at % 3)]) : [];
  const drawShift = (): number => Math.floor(Math.random() * (2 * randomShift + 1)) - randomShift;
  return (pixels) => {
    const channels = pixels.length / (height * width);
    const [down, right] = [drawShift(), drawShift()];
    const direction = randomFlip && Math.random() < 0.5 ? -1 : 1;
    if (down !== 0 || right !== 0) values.set(black);
    const left = Math.max(0, direction * right);
    const end = Math.min(width, width + direction * right);
    const firstColumn = (direction > 0 ? 0 : width - 1) - right + direction * left;
    for (let y = Math.max(0, down); y < Math.min(height, height + down); y++) {
      const from = channels * ((y - down) * width + firstColumn);
      const to = 3 * (y * width + left);
      convertRow(
        table,
        pixels,
        from | 0,
        (channels * direction) | 0,
        values,
        to | 0,
        (end - left) | 0,
      );
    }
    return values;
  };
}

/** @param step The bytes from one pixel to the next, backwards if negative. Grey has fewer than 3. */
function convertRow(
  table: Float32Array,
  pixels: Uint8Array,
  from: number,
  step: number,
  values: Float32Array,
  to: number,
  count: number,
): void {
  const green = Math.abs(step) > 2 ? 1 : 0;
  const blue = 2 * green;
  for (let left = count; left > 0; left--, from += step, to += 3) {
    values[to] = table[pixels[from]];
    values[to + 1] = table[256 + pixels[from + green]];
    values[to + 2] = table[512 + pixels[from + blue]];
  }
}
