// What the visualizer hands to its renderer, and how a batch is cut into one scene for each image.
import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import type { BoxDetectorOptions } from './box-detector.js';
import type { Corners } from './boxes.js';
import { checkHeadOutputs, checkShape, type HeadOutputs, type Shaped } from './head-outputs.js';

/** A detection, or a ground-truth object if it has no score. */
export interface LabelledBox {
  box: Readonly<Corners>;
  classId: number;
  score?: number;
}

/** Boxes for a batch: a list for each image, or padded arrays in which padding has class 0 or less. */
type BatchBoxes<Part> =
  | readonly (readonly LabelledBox[])[]
  | {
      /** [B, K, 4] */
      boxes: Part;
      /** [B, K] */
      classIds: Part;
      /** [B, K] */
      scores?: Part;
    };

/** A batch to draw: its images, and either a head's raw outputs or `detections`. */
export interface SceneBatch<Part> extends Partial<HeadOutputs<Part>> {
  /** [B, height, width, channels], padded at the bottom and right. */
  images: Part;
  detections?: BatchBoxes<Part>;
  /** Drawn on a second copy of each image, to the right. */
  groundTruth?: BatchBoxes<Part>;
}

/** How scenes are drawn. */
export interface SceneStyle {
  detector: BoxDetectorOptions;
  scoreThreshold: number;
  classNames: Readonly<Record<number, string>>;
  mean: readonly number[];
  std: readonly number[];
}

/** One image and all that goes on it. Its arrays keep a batch axis, of length 1. */
export interface Scene {
  image: Shaped;
  imageInfo?: Shaped;
  found: Omit<HeadOutputs, 'imageInfo'> | readonly LabelledBox[];
  truth?: readonly LabelledBox[];
  style: SceneStyle;
}

/** Checks a batch, and cuts it up without copying its typed arrays. */
export function toScenes(batch: SceneBatch<Shaped>, style: SceneStyle): Scene[] {
  const { images, imageInfo, detections, groundTruth } = batch;
  const size = detections ? 'batch' : checkHeadOutputs(batch, style.detector.classAgnostic);
  const [count] = checkShape('images', images, [size, 'height', 'width', [1, 3]]);
  if (imageInfo) checkShape('imageInfo', imageInfo, [count, 5]);
  const found = detections && toLists('detections', detections, count);
  const truth = groundTruth && toLists('groundTruth', groundTruth, count);
  const head = batch as HeadOutputs;

  return Array.from({ length: count }, (_, i) => ({
    image: slice(images, i),
    imageInfo: imageInfo && slice(imageInfo, i),
    found: found?.[i] ?? {
      classLogits: slice(head.classLogits, i),
      boxDeltas: slice(head.boxDeltas, i),
      rois: slice(head.rois, i),
    },
    truth: truth?.[i],
    style,
  }));
}

function slice({ data, shape: [count, ...rest] }: Shaped, index: number): Shaped {
  const [start, end] = [index, index + 1].map((at) => (at * data.length) / count);
  const part = Array.isArray(data)
    ? data.slice(start, end)
    : (data as Float32Array).subarray(start, end);
  return { data: part, shape: [1, ...rest] };
}

/** Checks a batch's boxes, and gives a list for each of its `count` images. */
export function toLists(
  name: string,
  given: BatchBoxes<Shaped>,
  count: number,
): readonly (readonly LabelledBox[])[] {
  if (!('boxes' in given)) {
    if (given.length === count && given.every(Array.isArray)) return given;
    throw new SidelogError(
      'ERR_INVALID_SHAPE',
      `${name} must be { boxes, classIds } or ${count} lists, one for each image, got ${describe(given)}`,
    );
  }
  const { boxes, classIds, scores } = given;
  const [, slots] = checkShape(`${name}.boxes`, boxes, [count, 'boxes', 4]);
  checkShape(`${name}.classIds`, classIds, [count, slots]);
  if (scores) checkShape(`${name}.scores`, scores, [count, slots]);
  const boxAt = (row: number): LabelledBox => ({
    box: [0, 1, 2, 3].map((i) => boxes.data[4 * row + i]) as Corners,
    classId: classIds.data[row],
    score: scores?.data[row],
  });
  return Array.from({ length: count }, (_, image) =>
    Array.from({ length: slots }, (_, slot) => boxAt(image * slots + slot)).filter(
      ({ classId }) => classId > 0,
    ),
  );
}
