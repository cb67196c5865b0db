// Matches detections to ground truth by COCO's rules. A set of IoU thresholds is a bit mask.
import type { Boxes } from './coco-json.js';

/** 0.5 to 0.95, computed as NumPy's `linspace` does, since an IoU often equals one of them. */
export const IOU_THRESHOLDS: number[] = Array.from({ length: 10 }, (_, index) =>
  index === 9 ? 0.95 : index * ((0.95 - 0.5) / 9) + 0.5,
);
/** All, small, medium and large. An area on a bound is in both ranges. */
export const AREA_RANGES: [least: number, most: number][] = [
  [0, 1e10],
  [0, 32 ** 2],
  [32 ** 2, 96 ** 2],
  [96 ** 2, 1e10],
];
/** Only this many of an image's best detections of a category count. */
export const MAX_DETECTIONS = 100;

const ALL_THRESHOLDS = 2 ** IOU_THRESHOLDS.length - 1;

export type Objects = Boxes & { readonly area: Float64Array; readonly isCrowd: Uint8Array };
export type Detections = Boxes & { readonly score: Float64Array };

/**
 * The matching results of one category's detections, which are listed by image and then best first.
 */
export interface Matches {
  readonly score: Float64Array;
  /** Each detection's rank by score within its image. */
  readonly place: Uint8Array;
  /**
   * For each area range, the thresholds at which each detection is a true positive, and a false
   * positive.
   */
  readonly right: Uint16Array[];
  readonly wrong: Uint16Array[];
  /** For each area range, the number of ground-truth objects that are not ignored. */
  readonly objectCounts: number[];
}

export function matchCategory(objects: Objects, detections: Detections, category: number): Matches {
  const truths = objects.byCategory[category];
  const images = [...bestOfEachImage(detections, category)];
  const count = images.reduce((sum, found) => sum + found.length, 0);
  const matches: Matches = {
    score: new Float64Array(count),
    place: new Uint8Array(count),
    right: AREA_RANGES.map(() => new Uint16Array(count)),
    wrong: AREA_RANGES.map(() => new Uint16Array(count)),
    objectCounts: AREA_RANGES.map(
      (range) => truths.filter((object) => isWanted(objects, object, range)).length,
    ),
  };
  let [start, end, row] = [0, 0, 0];
  for (const found of images) {
    const image = detections.image[found[0]];
    for (start = end; start < truths.length && objects.image[truths[start]] < image; ) start++;
    for (end = start; end < truths.length && objects.image[truths[end]] === image; ) end++;
    // The thresholds at which each object of the image has been claimed, for each area range.
    const claims = new Array<number>(AREA_RANGES.length * (end - start)).fill(0);
    for (let place = 0; place < found.length; place++, row++) {
      const detection = found[place];
      matches.score[row] = detections.score[detection];
      matches.place[row] = place;
      const candidates: Candidate[] = [];
      for (let at = start; at < end; at++) {
        const iou = overlapOf(detections, detection, objects, truths[at]);
        if (iou >= IOU_THRESHOLDS[0])
          candidates.push({ object: truths[at], slot: at - start, iou });
      }
      const area = detections.bbox[4 * detection + 2] * detections.bbox[4 * detection + 3];
      for (let range = 0; range < AREA_RANGES.length; range++) {
        const matched =
          candidates.length > 0 ? claim(objects, candidates, claims, range) : NO_MATCH;
        matches.right[range][row] = matched.wanted;
        if (isWithin(area, AREA_RANGES[range]))
          matches.wrong[range][row] = ALL_THRESHOLDS & ~matched.any;
      }
    }
  }
  return matches;
}

/** An object that a detection overlaps enough. `slot` is its index among its image's objects. */
interface Candidate {
  object: number;
  slot: number;
  iou: number;
}

/**
 * The thresholds at which a detection has matched: `any` object, and a `wanted` one, which is not
 * ignored.
 */
const NO_MATCH = { any: 0, wanted: 0 };

/**
 * At each threshold, claims the unclaimed object that overlaps most, or the last one in a tie.
 * Ignored objects are tried only after all others, and a crowd can be claimed any number of times.
 */
function claim(
  objects: Objects,
  candidates: Candidate[],
  claims: number[],
  range: number,
): typeof NO_MATCH {
  const matched = { any: 0, wanted: 0 };
  for (let threshold = 0; threshold < IOU_THRESHOLDS.length; threshold++) {
    const bit = 1 << threshold;
    let best: Candidate | undefined;
    let isBestWanted = false;
    for (const candidate of candidates) {
      const { object, slot, iou } = candidate;
      const isTaken = claims[AREA_RANGES.length * slot + range] & bit && !objects.isCrowd[object];
      if (iou < IOU_THRESHOLDS[threshold] || isTaken) continue;
      const wanted = isWanted(objects, object, AREA_RANGES[range]);
      if (best && (wanted === isBestWanted ? iou < best.iou : isBestWanted)) continue;
      best = candidate;
      isBestWanted = wanted;
    }
    if (!best) continue;
    claims[AREA_RANGES.length * best.slot + range] |= bit;
    matched.any |= bit;
    if (isBestWanted) matched.wanted |= bit;
  }
  return matched;
}

/** For each image that has any, its detections of the category that count, best first. */
function* bestOfEachImage(
  { byCategory, image, score }: Detections,
  category: number,
): Generator<number[]> {
  const all = byCategory[category];
  const bestFirst = (a: number, b: number): number => score[b] - score[a];
  for (let at = 0; at < all.length; ) {
    const found = [all[at++]];
    while (at < all.length && image[all[at]] === image[found[0]]) found.push(all[at++]);
    if (found.length > 1) found.sort(bestFirst);
    yield found.length > MAX_DETECTIONS ? found.slice(0, MAX_DETECTIONS) : found;
  }
}

/** The IoU, or with a crowd the share of the detection that lies within it. */
function overlapOf(
  { bbox: a }: Detections,
  detection: number,
  objects: Objects,
  object: number,
): number {
  const b = objects.bbox;
  const i = 4 * detection;
  const j = 4 * object;
  const width = Math.min(a[i] + a[i + 2], b[j] + b[j + 2]) - Math.max(a[i], b[j]);
  const height = Math.min(a[i + 1] + a[i + 3], b[j + 1] + b[j + 3]) - Math.max(a[i + 1], b[j + 1]);
  if (width <= 0 || height <= 0) return 0;
  const shared = width * height;
  const own = a[i + 2] * a[i + 3];
  return shared / (objects.isCrowd[object] ? own : own + b[j + 2] * b[j + 3] - shared);
}

function isWanted({ isCrowd, area }: Objects, object: number, range: [number, number]): boolean {
  return !isCrowd[object] && isWithin(area[object], range);
}

function isWithin(area: number, range: [number, number]): boolean {
  return area >= range[0] && area <= range[1];
}
