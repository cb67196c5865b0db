import type { HeadOutputs } from '@pkg/trainer/detection';
import { normals } from '../../inputs.js';

export const BATCH = 4;
export const HEIGHT = 800;
export const WIDTH = 1344;
export const ROIS = 1000;
export const CLASSES = 91;

export type Outputs = HeadOutputs<{ data: Float32Array; shape: number[] }>;

/**
 * A head's outputs. A trained head sees background in nine rois of ten and one class in the rest;
 * in a noisy one every roi has a few likely classes, which is the most work.
 */
export function headOutputs(kind: 'trained' | 'noisy'): Outputs {
  const rows = BATCH * ROIS;
  const logits = normals(rows * CLASSES, 'logits').map((value) =>
    kind === 'noisy' ? 2 * value : value,
  );
  const draws = normals(4 * rows, 'rois');
  const rois = new Float32Array(4 * rows);
  for (let row = 0; row < rows; row++) {
    if (kind === 'trained') logits[row * CLASSES + (row % 10 === 0 ? 1 + (row % 7) : 0)] += 8;
    const [y, x] = [HEIGHT, WIDTH].map((side, axis) => side * (0.4 + 0.12 * draws[4 * row + axis]));
    const [height, width] = [2, 3].map((axis) => 120 * Math.exp(0.4 * draws[4 * row + axis]));
    rois.set([y, x, y + height, x + width], 4 * row);
  }
  const info = Array.from({ length: BATCH }, () => [HEIGHT, WIDTH, 1, HEIGHT, WIDTH]).flat();
  return {
    classLogits: { data: logits, shape: [BATCH, ROIS, CLASSES] },
    boxDeltas: { data: normals(4 * rows * CLASSES, 'deltas'), shape: [BATCH, ROIS, 4 * CLASSES] },
    rois: { data: rois, shape: [BATCH, ROIS, 4] },
    imageInfo: { data: Float32Array.from(info), shape: [BATCH, 5] },
  };
}
