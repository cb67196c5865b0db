import * as tf from '@tensorflow/tfjs';

/** What a `stridedSlice` takes along each axis of its input, with all its masks worked out. */
export interface Selection {
  /** For each axis: the lowest index taken, the step between indices, and how many are taken. */
  lowest: number[];
  steps: number[];
  counts: number[];
  /** The axes with a negative stride. */
  backwards: number[];
  resultShape: number[];
}

export function selectionOf(shape: number[], attrs: tf.StridedSliceAttrs): Selection {
  const { begin, end, strides, finalShape } = tf.slice_util.sliceInfo(
    shape,
    attrs.begin,
    attrs.end,
    attrs.strides,
    attrs.beginMask,
    attrs.endMask,
    attrs.ellipsisMask,
    attrs.newAxisMask,
    attrs.shrinkAxisMask,
  );
  const counts = strides.map((stride, axis) =>
    Math.max(0, Math.ceil((end[axis] - begin[axis]) / stride)),
  );
  return {
    lowest: begin.map((start, axis) => Math.min(start, start + (counts[axis] - 1) * strides[axis])),
    steps: strides.map(Math.abs),
    counts,
    backwards: [...strides.keys()].filter((axis) => strides[axis] < 0),
    resultShape: finalShape,
  };
}

export function reverseSome(x: tf.Tensor, axes: number[]): tf.Tensor {
  return axes.length > 0 ? tf.reverse(x, axes) : x;
}
