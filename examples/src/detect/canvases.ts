import type { Corners } from '@pkg/trainer/detection';
import { CLASSES, type Digits, SIDE } from '../mnist/data.js';

/** The side of a padded canvas. */
export const CANVAS = 80;
export const MAX_OBJECTS = 3;
const MIN_USED = 60;
/** The least width of a box, since a "1" can be too thin for any overlap to be fair. */
const MIN_WIDTH = 10;

/** A digit on a canvas. Its class is the digit plus one, because class 0 is the background. */
export interface Placed {
  box: Corners;
  classId: number;
}

/** An image of `height` × `width` pixels, padded at the bottom and right. */
export interface Canvas {
  pixels: Float32Array;
  height: number;
  width: number;
  objects: Placed[];
}

/** A canvas of a random size with a few random digits, whose boxes do not touch. */
export function drawCanvas({ x, y }: Digits): Canvas {
  const [height, width] = [0, 1].map(() => MIN_USED + randomBelow(CANVAS - MIN_USED + 1));
  const pixels = new Float32Array(CANVAS * CANVAS);
  const objects: Placed[] = [];
  for (let tries = 0; tries < 2 * MAX_OBJECTS && objects.length < MAX_OBJECTS; tries++) {
    const index = randomBelow(x.shape[0]);
    const digit = x.data.subarray(index * SIDE * SIDE, (index + 1) * SIDE * SIDE);
    const [top, left] = [height, width].map((side) => randomBelow(side - SIDE + 1));
    const box = inkBox(digit).map((at, i) => at + (i % 2 ? left : top)) as Corners;
    if (objects.some((other) => touch(box, other.box))) continue;
    digit.forEach((ink, i) => {
      const at = (top + Math.floor(i / SIDE)) * CANVAS + left + (i % SIDE);
      pixels[at] = Math.max(pixels[at], ink);
    });
    objects.push({ box, classId: y.data.indexOf(1, index * CLASSES) - index * CLASSES + 1 });
  }
  return { pixels, height, width, objects };
}

function randomBelow(limit: number): number {
  return Math.floor(Math.random() * limit);
}

function inkBox(digit: Float32Array): Corners {
  let [top, left, bottom, right] = [SIDE, SIDE, 0, 0];
  digit.forEach((ink, i) => {
    if (ink < 0.2) return;
    top = Math.min(top, Math.floor(i / SIDE));
    bottom = Math.floor(i / SIDE);
    left = Math.min(left, i % SIDE);
    right = Math.max(right, i % SIDE);
  });
  const extra = Math.max(0, MIN_WIDTH - (right - left + 1)) / 2;
  return [top, left - extra, bottom, right + extra];
}

function touch(a: Corners, b: Corners): boolean {
  return a[0] <= b[2] + 1 && b[0] <= a[2] + 1 && a[1] <= b[3] + 1 && b[1] <= a[3] + 1;
}
