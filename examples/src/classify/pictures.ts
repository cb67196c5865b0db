// Gives the example something to read, if you have no folders of your own.
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import sharp from 'sharp';
import { CLASSES, loadDigits, SIDE } from '../mnist/data.js';

const NAMES = 'zero one two three four five six seven eight nine'.split(' ');

/** Writes MNIST digits as `<task>/<split>/<name>/<n>.png`: 0 to 4 in `first`, and the rest in `second`. */
export async function writeDigitFolders(root: string, count: number): Promise<void> {
  const { x, y } = loadDigits('train', count);
  for (let index = 0; index < count; index++) {
    const digit = y.data.indexOf(1, index * CLASSES) - index * CLASSES;
    const split = ['val', 'test'][index % 6] ?? 'train';
    const folder = join(root, digit < 5 ? 'first' : 'second', split, NAMES[digit]);
    const ink = x.data.subarray(index * SIDE * SIDE, (index + 1) * SIDE * SIDE);
    const pixels = Uint8ClampedArray.from(ink, (value) => 255 * value);
    await mkdir(folder, { recursive: true });
    await sharp(pixels, { raw: { width: SIDE, height: SIDE, channels: 1 } }).toFile(
      join(folder, `${index}.png`),
    );
  }
}
