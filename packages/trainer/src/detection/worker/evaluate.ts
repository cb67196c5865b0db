// What `CocoHook` does on its worker thread.
import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import { BoxDetector, type BoxDetectorOptions } from '../box-detector.js';
import { cocoEvaluate } from '../evaluation/coco-evaluate.js';
import { type CocoAnnotations, checkForms, fromJson, placesOf } from '../evaluation/coco-json.js';
import { checkShape, type HeadOutputs, type Shaped } from '../head-outputs.js';
import { type LabelledBox, type SceneBatch, toLists } from '../scene.js';

type Id = number | string;

/** A batch to evaluate: a head's raw outputs or `detections`, and `groundTruth` or `imageIds`. */
export interface EvaluationBatch<Part> extends Omit<SceneBatch<Part>, 'images'> {
  /** Each image's id in the annotation file. */
  imageIds?: Part | readonly Id[];
}

/** The boxes of one image, as {@link COLUMNS} numbers each, which cross threads quickly. */
export interface EvaluationImage {
  id: Id | undefined;
  found: Float64Array;
  truth: Float64Array | undefined;
}

/** Where the truth is, if it does not come with the batches. */
export interface TruthFile {
  annotations: string | CocoAnnotations;
  contiguous: boolean;
}

/** x, y, width, height, class and score. */
const COLUMNS = 6;

/** Finds each image's detections, in the pixels of the original image. */
export function findBoxes(
  batch: EvaluationBatch<Shaped>,
  detector: BoxDetectorOptions,
): EvaluationImage[] {
  const { detections, groundTruth, imageInfo, imageIds } = batch;
  const found = detections
    ? toLists(
        'detections',
        detections,
        'boxes' in detections ? detections.boxes.shape[0] : detections.length,
      )
    : new BoxDetector(detector).detect(batch as HeadOutputs);
  const truth = groundTruth && toLists('groundTruth', groundTruth, found.length);
  if (imageInfo) checkShape('imageInfo', imageInfo, [found.length, 5]);
  const ids = imageIds && ('data' in imageIds ? imageIds.data : imageIds);
  if (ids && ids.length !== found.length)
    throw refuse(`imageIds has ${ids.length} values for ${found.length} images`);
  return found.map((boxes, image) => {
    const scale = imageInfo?.data[5 * image + 2] ?? 1;
    return {
      id: ids?.[image],
      found: pack(boxes, scale),
      truth: truth && pack(truth[image], scale),
    };
  });
}

/** COCO's figures for the images, by name. A figure with no ground-truth object is left out. */
export async function evaluateImages(
  images: EvaluationImage[],
  file?: TruthFile,
): Promise<Record<string, number>> {
  const truth = file ? await truthInFile(images, file) : truthOfBatches(images);
  const categoryIds = file?.contiguous ? [...placesOf(truth.categories).keys()] : undefined;
  const results = images.flatMap(({ id, found }, index) =>
    unpack(found, file ? (id as Id) : index).map((result) => ({
      ...result,
      category_id: categoryIds ? categoryIds[result.category_id - 1] : result.category_id,
    })),
  );
  const { metrics } = await cocoEvaluate(truth, results);
  return Object.fromEntries(Object.entries(metrics).filter(([, value]) => value >= 0));
}

function truthOfBatches(images: EvaluationImage[]): CocoAnnotations {
  const annotations = images.flatMap(({ truth }, index) => unpack(truth as Float64Array, index));
  return {
    images: images.map((_, id) => ({ id })),
    categories: annotations.map(({ category_id }) => ({ id: category_id })),
    annotations,
  };
}

/** Only the images that were seen count, so that part of a data set can be evaluated. */
async function truthInFile(images: EvaluationImage[], file: TruthFile): Promise<CocoAnnotations> {
  const whole = await fromJson(file.annotations);
  checkForms(whole, []);
  const known = placesOf(whole.images);
  const seen = new Set<Id>();
  for (const { id } of images as { id: Id }[]) {
    if (!known.has(id)) throw refuse(`the annotations have no image ${describe(id)}`);
    if (seen.has(id)) throw refuse(`the image ${describe(id)} came twice in one pass`);
    seen.add(id);
  }
  return { ...whole, images: whole.images.filter(({ id }) => seen.has(id)) };
}

function pack(boxes: readonly LabelledBox[], scale: number): Float64Array {
  const rows = boxes.map(({ box: [y1, x1, y2, x2], classId, score = 1 }) => [
    ...[Math.min(x1, x2), Math.min(y1, y2), Math.abs(x2 - x1), Math.abs(y2 - y1)].map(
      (at) => at * scale,
    ),
    classId,
    score,
  ]);
  // As in `BoxDetector`, a box with a NaN in it is left out.
  return Float64Array.from(rows.filter((row) => row.every(Number.isFinite)).flat());
}

function unpack(
  rows: Float64Array,
  image: Id,
): { image_id: Id; category_id: number; bbox: number[]; score: number }[] {
  return Array.from({ length: rows.length / COLUMNS }, (_, row) => {
    const [x, y, width, height, classId, score] = rows.subarray(row * COLUMNS, (row + 1) * COLUMNS);
    return { image_id: image, category_id: classId, bbox: [x, y, width, height], score };
  });
}

function refuse(fault: string): SidelogError {
  return new SidelogError('ERR_INVALID_DATA', `CocoHook: ${fault}`);
}
