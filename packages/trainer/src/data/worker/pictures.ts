// The module that `imageFolder` gives to its loader.
import { readFileSync } from 'node:fs';
import { messageOf } from '@pkg/shared/errors';
import type { Samples } from '../samples.js';
import { decode, type Framing } from './decode.js';

/** What is done to a picture once it has its size. */
interface Finishing {
  readonly randomShift: number;
  readonly randomFlip: boolean;
  readonly mean: readonly number[];
  readonly std: readonly number[];
}

/** The pictures of a folder, and what to make of them. */
export interface PictureSet {
  /** All paths back to back, and where each ends. */
  readonly pathBytes: SharedArrayBuffer;
  readonly pathEnds: Uint32Array;
  readonly labels: Int32Array;
  readonly framing: Framing;
  readonly finishing: Finishing;
}

export default function openPictures(set: PictureSet): Samples {
  const { pathEnds, labels, framing } = set;
  const pathBytes = Buffer.from(set.pathBytes);
  const finish = finisher(framing, set.finishing);
  const shape = [framing.height, framing.width, 3];
  return {
    length: labels.length,
    async sample(index) {
      const path = pathBytes.toString('utf8', pathEnds[index - 1] ?? 0, pathEnds[index]);
      try {
        const data = finish(await decode(readFileSync(path), framing));
        return { x: { data, shape }, y: labels[index] };
      } catch (cause) {
        throw new Error(`cannot read ${path}: ${messageOf(cause).split('\n')[0]}`, { cause });
      }
    },
  };
}

/** Gives a function that shifts, flips and normalises RGB bytes, into an array that it reuses. */
function finisher(
  { height, width }: Framing,
  { randomShift, randomFlip, mean, std }: Finishing,
): (pixels: Uint8Array) => Float32Array {
  const [red, green, blue] = [0, 1, 2].map((channel) =>
    Float32Array.from(
      { length: 256 },
      (_, level) => (level / 255 - mean[channel % mean.length]) / std[channel % std.length],
    ),
  );
  const values = new Float32Array(height * width * 3);
  const drawShift = (): number => Math.floor(Math.random() * (2 * randomShift + 1)) - randomShift;
  return (pixels) => {
    const [down, right] = [drawShift(), drawShift()];
    const stride = randomFlip && Math.random() < 0.5 ? -1 : 1;
    const firstColumn = (stride > 0 ? 0 : width - 1) - right;
    for (let y = 0, to = 0; y < height; y++) {
      const row = y - down;
      const hasRow = row >= 0 && row < height;
      for (let x = 0, column = firstColumn; x < width; x++, column += stride) {
        const isInside = hasRow && column >= 0 && column < width;
        const from = 3 * (row * width + column);
        values[to++] = red[isInside ? pixels[from] : 0];
        values[to++] = green[isInside ? pixels[from + 1] : 0];
        values[to++] = blue[isInside ? pixels[from + 2] : 0];
      }
    }
    return values;
  };
}
