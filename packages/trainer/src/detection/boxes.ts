/** A box in pixels, both corners included. */
export type Corners = [y1: number, x1: number, y2: number, x2: number];

/** One object that was found. */
export interface Detection {
  box: Corners;
  score: number;
  classId: number;
}

/** No delta may grow a roi by more than 1000/16. */
const MAX_LOG_GROWTH = Math.log(1000 / 16);

/** The area that two boxes share, over the area that they cover. It is 0 if either is empty. */
export function intersectionOverUnion(a: Readonly<Corners>, b: Readonly<Corners>): number {
  const shared = overlap(a[0], a[2], b[0], b[2]) * overlap(a[1], a[3], b[1], b[3]);
  return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

// A box that shrinks below one pixel has its corners crossed, so their order is not relied on.
function overlap(a1: number, a2: number, b1: number, b2: number): number {
  const start = Math.max(Math.min(a1, a2), Math.min(b1, b2));
  return Math.max(0, Math.min(Math.max(a1, a2), Math.max(b1, b2)) - start);
}

function area(box: Readonly<Corners>): number {
  return Math.abs((box[2] - box[0]) * (box[3] - box[1]));
}

/** Moves and scales a roi's span on one axis, and clips it to an image of that length. */
export function decodeSpan(
  min: number,
  max: number,
  shift: number,
  logGrowth: number,
  length: number,
): [min: number, max: number] {
  const size = max - min + 1;
  const newSize = Math.exp(Math.min(logGrowth, MAX_LOG_GROWTH)) * size;
  const newMin = min + size / 2 + shift * size - newSize / 2;
  const clip = (position: number): number => Math.max(0, Math.min(position, length - 1));
  return [clip(newMin), clip(newMin + newSize - 1)];
}
