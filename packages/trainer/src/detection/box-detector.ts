import { integer, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import { fraction, positive } from '../runner/schemas.js';
import { type Corners, type Detection, decodeSpan, intersectionOverUnion } from './boxes.js';
import { Candidates } from './candidates.js';
import { checkHeadOutputs, type HeadOutputs } from './head-outputs.js';

/** The options of a {@link BoxDetector}. */
export interface BoxDetectorOptions {
  /**
   * `'plain'`, the default, considers each image's best `candidates`, and `'batched'` each class's.
   */
  mode?: 'plain' | 'batched';
  /** A box that overlaps a better one of its class by more than this is dropped. Default: 0.5. */
  iouThreshold?: number;
  /** Only scores above this count. The default is 0.05, and 0 in the batched mode. */
  scoreThreshold?: number;
  /** The default is 100. */
  detectionsPerImage?: number;
  /** How many (roi, class) pairs go into suppression. The default is 1,000. */
  candidates?: number;
  /** Whether all classes share one box. By default the width of `boxDeltas` tells. */
  classAgnostic?: boolean;
  /** What (dy, dx, dh, dw) are divided by. The default is (10, 10, 5, 5). */
  deltaWeights?: readonly [number, number, number, number];
}

type Settings = Required<Omit<BoxDetectorOptions, 'classAgnostic'>> & BoxDetectorOptions;

const schema = v.strictObject({
  mode: v.optional(v.pipe(v.string(), v.toLowerCase(), v.picklist(['plain', 'batched'])), 'plain'),
  iouThreshold: v.optional(fraction, 0.5),
  scoreThreshold: v.optional(fraction),
  detectionsPerImage: v.optional(integer(1), 100),
  candidates: v.optional(integer(1), 1000),
  classAgnostic: v.optional(v.boolean()),
  deltaWeights: v.optional(v.strictTuple([positive, positive, positive, positive]), [10, 10, 5, 5]),
});

/** Turns a detection head's raw outputs into boxes: softmax, decoding, clipping and suppression. */
export class BoxDetector {
  readonly #settings: Settings;

  constructor(options: BoxDetectorOptions = {}) {
    const parsed = parseOptions('BoxDetector', schema, options);
    const { scoreThreshold = parsed.mode === 'plain' ? 0.05 : 0 } = parsed;
    this.#settings = { ...parsed, scoreThreshold };
  }

  /** One list for each image, best score first. A detection with a NaN in it is left out. */
  detect(outputs: HeadOutputs): Detection[][] {
    const batch = checkHeadOutputs(outputs, this.#settings.classAgnostic);
    return Array.from({ length: batch }, (_, image) =>
      this.#suppress(outputs, image, this.#score(outputs, image)),
    );
  }

  #score({ classLogits, rois }: HeadOutputs, image: number): Candidates {
    const [, count, classes] = classLogits.shape;
    const candidates = new Candidates(classLogits.data, classes, this.#settings.scoreThreshold);
    for (let roi = 0; roi < count; roi++) {
      const row = image * count + roi;
      const hasExtent =
        rois.data[4 * row + 2] > rois.data[4 * row] ||
        rois.data[4 * row + 3] > rois.data[4 * row + 1];
      if (hasExtent) candidates.add(roi, row * classes);
    }
    return candidates;
  }

  // All classes are walked together, so that it can stop at the last detection that is wanted, and
  // only the boxes that it reaches are decoded.
  #suppress(outputs: HeadOutputs, image: number, candidates: Candidates): Detection[] {
    const { mode, iouThreshold, detectionsPerImage, candidates: limit } = this.#settings;
    const classes = outputs.classLogits.shape[2];
    const kept = Array.from({ length: classes }, (): Corners[] => []);
    const weighed = new Uint32Array(classes);
    const detections: Detection[] = [];

    for (const { roi, classId, score } of candidates.bestFirst()) {
      if (++weighed[mode === 'plain' ? 0 : classId] > limit) {
        if (mode === 'plain') break;
        continue;
      }
      const box = this.#decode(outputs, image, roi, classId);
      if (box.some(Number.isNaN)) continue;
      if (kept[classId].some((better) => intersectionOverUnion(box, better) > iouThreshold))
        continue;
      kept[classId].push(box);
      if (detections.push({ box, score, classId }) === detectionsPerImage) break;
    }
    return detections;
  }

  #decode(
    { boxDeltas, rois, imageInfo }: HeadOutputs,
    image: number,
    roi: number,
    classId: number,
  ): Corners {
    const [, count, width] = boxDeltas.shape;
    const row = image * count + roi;
    const start = row * width + 4 * (width === 8 ? 1 : classId);
    const delta = (i: number): number => boxDeltas.data[start + i] / this.#settings.deltaWeights[i];
    const span = (axis: number): [number, number] =>
      decodeSpan(
        rois.data[4 * row + axis],
        rois.data[4 * row + axis + 2],
        delta(axis),
        delta(axis + 2),
        imageInfo.data[5 * image + axis],
      );
    const [y1, y2] = span(0);
    const [x1, x2] = span(1);
    return [y1, x1, y2, x2];
  }
}
