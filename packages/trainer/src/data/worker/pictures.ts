// The module that `imageFolder` gives to its loader.
import { readFileSync } from 'node:fs';
import { messageOf } from '@pkg/shared/errors';
import type { Samples } from '../samples.js';
import { decodeSmall } from './decode-small.js';
import { resizeInProcess } from './decoder-process.js';
import type { Crop, Framing } from './resize.js';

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
  /** Whether each worker has a process of its own for sharp. */
  readonly forksDecoder: boolean;
}

/** A random crop is up to this many times wider, or taller, than the whole. */
const MAX_STRETCH = 4 / 3;

/** sharp is loaded for the first picture that needs it. */
let resizing: Promise<typeof import('./resize.js')> | undefined;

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
        const data = finish(await decode(readFileSync(path), set));
        return { x: { data, shape }, y: labels[index] };
      } catch (cause) {
        throw new Error(`cannot read ${path}: ${messageOf(cause).split('\n')[0]}`, { cause });
      }
    },
  };
}

async function decode(file: Buffer, { framing, forksDecoder }: PictureSet): Promise<Uint8Array> {
  const { height, width, leastArea } = framing;
  const small = leastArea === undefined && decodeSmall(file, height, width);
  if (small) return small;
  const job = { file, framing, crop: leastArea === undefined ? undefined : drawCrop(leastArea) };
  if (forksDecoder) return resizeInProcess(job);
  resizing ??= import('./resize.js');
  return (await resizing).resize(job);
}

function drawCrop(leastArea: number): Crop {
  const area = leastArea + (1 - leastArea) * Math.random();
  const widest = Math.min(MAX_STRETCH, 1 / area);
  const stretch = widest ** (2 * Math.random() - 1);
  return {
    height: Math.sqrt(area / stretch),
    width: Math.sqrt(area * stretch),
    down: Math.random(),
    across: Math.random(),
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
  const black = randomShift > 0 ? values.map((_, at) => [red, green, blue][at % 3][0]) : [];
  const drawShift = (): number => Math.floor(Math.random() * (2 * randomShift + 1)) - randomShift;
  return (pixels) => {
    const [down, right] = [drawShift(), drawShift()];
    const stride = randomFlip && Math.random() < 0.5 ? -1 : 1;
    const firstColumn = (stride > 0 ? 0 : width - 1) - right;
    if (down !== 0 || right !== 0) values.set(black);
    const [left, end] = [Math.max(0, stride * right), Math.min(width, width + stride * right)];
    for (let y = Math.max(0, down); y < Math.min(height, height + down); y++) {
      let from = 3 * ((y - down) * width + firstColumn + stride * left);
      for (let to = 3 * (y * width + left), last = 3 * (y * width + end); to < last; to += 3) {
        values[to] = red[pixels[from]];
        values[to + 1] = green[pixels[from + 1]];
        values[to + 2] = blue[pixels[from + 2]];
        from += 3 * stride;
      }
    }
    return values;
  };
}
