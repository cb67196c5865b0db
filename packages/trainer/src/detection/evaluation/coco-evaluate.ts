import {
  type CocoAnnotations,
  type CocoResult,
  checkForms,
  fromJson,
  placesOf,
  toBoxes,
} from './coco-json.js';
import { IOU_THRESHOLDS, MAX_DETECTIONS, type Matches, matchCategory } from './matching.js';

/** One of the twelve figures: a mean over the categories and some IoU thresholds. */
interface Figure {
  measure: 'precision' | 'recall';
  /** The index of the area range. The default is all areas. */
  range?: number;
  /** The index of the one threshold. The default is all of them. */
  threshold?: number;
  /** The detections of each image and category that count. */
  limit?: number;
}

const FIGURES: Record<CocoMetric, Figure> = {
  mAP: { measure: 'precision' },
  mAP50: { measure: 'precision', threshold: 0 },
  mAP75: { measure: 'precision', threshold: 5 },
  mAP_small: { measure: 'precision', range: 1 },
  mAP_medium: { measure: 'precision', range: 2 },
  mAP_large: { measure: 'precision', range: 3 },
  AR1: { measure: 'recall', limit: 1 },
  AR10: { measure: 'recall', limit: 10 },
  AR100: { measure: 'recall' },
  AR_small: { measure: 'recall', range: 1 },
  AR_medium: { measure: 'recall', range: 2 },
  AR_large: { measure: 'recall', range: 3 },
};

/** The names of the twelve figures. */
export type CocoMetric =
  | `mAP${'' | '50' | '75'}`
  | `AR${1 | 10 | 100}`
  | `${'mAP' | 'AR'}_${'small' | 'medium' | 'large'}`;

/** What {@link cocoEvaluate} returns. A figure is -1 if no ground-truth object falls under it. */
export interface CocoEvaluation {
  /** The twelve figures, in the order of pycocotools. */
  stats: number[];
  /** The same by name. */
  metrics: Record<CocoMetric, number>;
  /** Each category's average precision, in the order of their ids. */
  categories: { id: number | string; name?: string; AP: number }[];
}

/** Precision is sampled at the recalls 0, 0.01 and so on up to 1. */
const RECALL_STEPS = 100;

/**
 * COCO's figures for boxes, as pycocotools computes them.
 *
 * @param annotations An annotation file's contents, or its path.
 * @param results A results file's contents, or its path.
 */
export async function cocoEvaluate(
  annotations: CocoAnnotations | string | URL,
  results: readonly CocoResult[] | string | URL,
): Promise<CocoEvaluation> {
  const [truth, found] = await Promise.all([fromJson(annotations), fromJson(results)]);
  checkForms(truth, found);
  const [images, categories] = [placesOf(truth.images), placesOf(truth.categories)];
  const objects = {
    ...toBoxes('annotation', truth.annotations, images, categories),
    area: new Float64Array(truth.annotations.map(({ area, bbox }) => area ?? bbox[2] * bbox[3])),
    isCrowd: new Uint8Array(truth.annotations.map(({ iscrowd }) => Number(iscrowd ?? 0))),
  };
  const detections = {
    ...toBoxes('result', found, images, categories),
    score: new Float64Array(found.map(({ score }) => score)),
  };

  const rows = Array.from(categories.values(), (category) =>
    figuresOf(matchCategory(objects, detections, category)),
  );
  const names = Object.keys(FIGURES);
  const stats = names.map((_, figure) => meanOf(rows.flatMap((row) => row[figure] ?? [])));
  const categoryNames = new Map(truth.categories.map(({ id, name }) => [id, name]));
  return {
    stats,
    metrics: Object.fromEntries(names.map((name, figure) => [name, stats[figure]])) as never,
    categories: [...categories].map(([id, at]) => ({
      id,
      name: categoryNames.get(id),
      AP: rows[at][0] ?? -1,
    })),
  };
}

/** One category's value of each figure, or nothing where it has no object. */
function figuresOf(matches: Matches): (number | undefined)[] {
  const { score, objectCounts } = matches;
  // The sort is stable, so equal scores stay in the order of their images.
  const order = Array.from(score.keys()).sort((a, b) => score[b] - score[a]);
  return Object.values(FIGURES).map(({ measure, range = 0, threshold, limit = MAX_DETECTIONS }) => {
    if (objectCounts[range] === 0) return undefined;
    if (measure === 'recall') return meanRecall(matches, range, limit);
    const [right, wrong] = [matches.right[range], matches.wrong[range]].map((masks) =>
      masks.map((_, at) => masks[order[at]]),
    );
    const thresholds = threshold === undefined ? [...IOU_THRESHOLDS.keys()] : [threshold];
    return meanOf(
      thresholds.map((each) => averagePrecision(right, wrong, 1 << each, objectCounts[range])),
    );
  });
}

function meanRecall({ right, place, objectCounts }: Matches, range: number, limit: number): number {
  let hits = 0;
  for (let row = 0; row < place.length; row++) {
    // Counts the set bits, one for each IoU threshold.
    if (place[row] < limit) for (let mask = right[range][row]; mask > 0; mask &= mask - 1) hits++;
  }
  return hits / (objectCounts[range] * IOU_THRESHOLDS.length);
}

/** The mean, over the sampled recalls, of the best precision at that recall or any higher one. */
function averagePrecision(
  right: Uint16Array,
  wrong: Uint16Array,
  bit: number,
  objectCount: number,
): number {
  // Precision peaks only at a true positive, so other detections need no entry.
  const precisions: number[] = [];
  let misses = 0;
  for (let row = 0; row < right.length; row++) {
    if (right[row] & bit)
      precisions.push((precisions.length + 1) / (precisions.length + 1 + misses));
    else if (wrong[row] & bit) misses++;
  }
  let [sum, best, hits] = [0, 0, precisions.length];
  for (let step = RECALL_STEPS; step >= 0; step--) {
    for (; hits > 0 && hits / objectCount >= step * (1 / RECALL_STEPS); hits--)
      best = Math.max(best, precisions[hits - 1]);
    sum += best;
  }
  return sum / (RECALL_STEPS + 1);
}

function meanOf(values: number[]): number {
  return values.length > 0 ? values.reduce((sum, value) => sum + value) / values.length : -1;
}
