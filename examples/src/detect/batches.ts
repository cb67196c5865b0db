import { withSeed } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import type { Digits } from '../mnist/data.js';
import { CANVAS, type Canvas, drawCanvas, type Placed } from './canvases.js';

/** The rois are a fixed grid of equal squares, one for each cell of the network's output. */
export const STRIDE = 8;
export const ROIS: number = (CANVAS / STRIDE) ** 2;
const ROI_SIDE = 20;
/** A roi learns the digit whose centre is at most this far from its own, on both axes. */
const REACH = 6;

const CENTRES = Array.from({ length: ROIS }, (_, roi) =>
  [Math.floor(roi / (CANVAS / STRIDE)), roi % (CANVAS / STRIDE)].map(
    (cell) => (cell + 0.5) * STRIDE,
  ),
);
const GRID = CENTRES.flatMap((centre) => [
  ...centre.map((at) => at - ROI_SIDE / 2),
  ...centre.map((at) => at + ROI_SIDE / 2 - 1),
]);

/** The hooks find `images`, `imageInfo`, `rois` and `groundTruth` by these names. */
export interface Batch {
  images: tf.Tensor;
  imageInfo: tf.Tensor;
  rois: tf.Tensor;
  groundTruth: Placed[][];
  classTargets: tf.Tensor;
  deltaTargets: tf.Tensor;
}

/** Batches of new canvases. The same name always gives the same ones. */
export function* batches(
  digits: Digits,
  name: string,
  size: number,
  count: number,
): Generator<Batch> {
  for (let index = 0; index < count; index++) {
    yield toBatch(
      withSeed(`${name} ${index}`, () => Array.from({ length: size }, () => drawCanvas(digits))),
    );
  }
}

function toBatch(canvases: Canvas[]): Batch {
  const size = canvases.length;
  const images = new Float32Array(size * CANVAS * CANVAS);
  const rois = new Float32Array(size * ROIS * 4);
  const classes = new Int32Array(size * ROIS);
  const deltas = new Float32Array(size * ROIS * 4);
  canvases.forEach(({ pixels, objects }, image) => {
    images.set(pixels, image * pixels.length);
    rois.set(GRID, image * GRID.length);
    for (const { box, classId } of objects) {
      const [height, width] = [box[2] - box[0] + 1, box[3] - box[1] + 1];
      CENTRES.forEach(([y, x], roi) => {
        const [dy, dx] = [box[0] + height / 2 - y, box[1] + width / 2 - x];
        if (Math.abs(dy) > REACH || Math.abs(dx) > REACH) return;
        const row = image * ROIS + roi;
        classes[row] = classId;
        deltas.set(
          [
            (10 * dy) / ROI_SIDE,
            (10 * dx) / ROI_SIDE,
            5 * Math.log(height / ROI_SIDE),
            5 * Math.log(width / ROI_SIDE),
          ],
          4 * row,
        );
      });
    }
  });
  return {
    images: tf.tensor(images, [size, CANVAS, CANVAS, 1]),
    imageInfo: tf.tensor(canvases.map(({ height, width }) => [height, width, 1, height, width])),
    rois: tf.tensor(rois, [size, ROIS, 4]),
    groundTruth: canvases.map(({ objects }) => objects),
    classTargets: tf.tensor(classes, [size, ROIS]),
    deltaTargets: tf.tensor(deltas, [size, ROIS, 4]),
  };
}
