import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';

/** Flat data in row-major order, and its shape. */
export interface Shaped {
  data: ArrayLike<number>;
  shape: readonly number[];
}

/** What a detector's head gives for a batch of B images, with N rois each and C classes. */
export interface HeadOutputs<Part = Shaped> {
  /** [B, N, C]. Class 0 is the background. */
  classLogits: Part;
  /** [B, N, 4C] of (dy, dx, dh, dw), or [B, N, 8] when all classes share the second four. */
  boxDeltas: Part;
  /** [B, N, 4] of (y1, x1, y2, x2) in resized pixels. Rois with no extent are padding. */
  rois: Part;
  /** [B, 5] of resized height and width, original ÷ resized, and original height and width. */
  imageInfo: Part;
}

/** The size of an axis, the sizes that it may have, or a name if any size will do. */
type Axis = number | readonly number[] | string;

/** Checks that an array has the expected axes and as much data as they need. */
export function checkShape(
  name: string,
  array: Shaped | undefined,
  axes: Axis[],
): readonly number[] {
  const { data, shape } = array ?? {};
  const expected = axes.map((axis) => [...new Set([axis].flat())].join(' or ')).join(', ');
  if (typeof data !== 'object' || !Array.isArray(shape)) {
    throw wrongShape(`${name} must be { data, shape: [${expected}] }, got ${describe(array)}`);
  }
  const fits = (axis: Axis, i: number): boolean =>
    typeof axis === 'string' || [axis].flat().includes(shape[i]);
  if (shape.length !== axes.length || !axes.every(fits)) {
    throw wrongShape(`${name} must have the shape [${expected}], got [${shape.join(', ')}]`);
  }
  const size = shape.reduce((product, length) => product * length, 1);
  if (data.length !== size) {
    throw wrongShape(
      `${name} has the shape [${shape.join(', ')}], which takes ${size} values, but holds ${data.length}`,
    );
  }
  return shape;
}

/** Checks that a head's outputs agree with each other, and returns the size of the batch. */
export function checkHeadOutputs(outputs: Partial<HeadOutputs>, classAgnostic?: boolean): number {
  const [batch, rois, classes] = checkShape('classLogits', outputs.classLogits, [
    'batch',
    'rois',
    'classes',
  ]);
  const widths = classAgnostic === undefined ? [4 * classes, 8] : classAgnostic ? 8 : 4 * classes;
  checkShape('boxDeltas', outputs.boxDeltas, [batch, rois, widths]);
  checkShape('rois', outputs.rois, [batch, rois, 4]);
  checkShape('imageInfo', outputs.imageInfo, [batch, 5]);
  return batch;
}

function wrongShape(message: string): SidelogError {
  return new SidelogError('ERR_INVALID_SHAPE', message);
}
