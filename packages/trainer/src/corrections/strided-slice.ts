import * as tf from '@tensorflow/tfjs';

/** What a `stridedSlice` takes along each axis of its input, with all its masks worked out. */
export interface Selection {
  /** The lowest index, the distance between indices, and their number. */
  lowest: number[];
  steps: number[];
  counts: number[];
  /** The axes that it goes through from the end. */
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
