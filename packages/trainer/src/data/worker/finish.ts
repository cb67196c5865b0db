import type { Framing } from './framing.js';

/** What is done to a picture after it has been resized and cropped. */
export interface Finishing {
  readonly randomShift: number;
  readonly randomFlip: boolean;
  readonly mean: readonly number[];
  readonly std: readonly number[];
}

/**
 * Returns a function that shifts, flips and normalises a decoded picture. The picture has 1 to 4
 * channels, of which alpha is ignored. Every call fills and returns the same array.
 */
export function finisher(
  { height, width }: Framing,
  { randomShift, randomFlip, mean, std }: Finishing,
): (pixels: Uint8Array) => Float32Array {
  // The normalised value of each of the 256 levels of red, then of green, then of blue.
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
    // The columns from `left` to `end` get pixels, starting with the picture's `firstColumn`.
    const left = Math.max(0, direction * right);
    const end = Math.min(width, width + direction * right);
    const firstColumn = (direction > 0 ? 0 : width - 1) - right + direction * left;
    for (let y = Math.max(0, down); y < Math.min(height, height + down); y++) {
      const from = channels * ((y - down) * width + firstColumn);
      const to = 3 * (y * width + left);
      // `| 0` tells V8 that these are integers, which keeps floating point out of the inner loop.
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

/**
 * Normalises `count` pixels into RGB values.
 *
 * @param step The bytes from one pixel to the next. It is negative for a flipped picture.
 */
function convertRow(
  table: Float32Array,
  pixels: Uint8Array,
  from: number,
  step: number,
  values: Float32Array,
  to: number,
  count: number,
): void {
  // The offsets of green and blue in a pixel. A grey pixel has one byte for all three colours.
  const green = Math.abs(step) > 2 ? 1 : 0;
  const blue = 2 * green;
  for (; count > 0; count--, from += step, to += 3) {
    values[to] = table[pixels[from]];
    values[to + 1] = table[256 + pixels[from + green]];
    values[to + 2] = table[512 + pixels[from + blue]];
  }
}
