// A tap is one position within the window of a convolution or a pool. Taking that position from
// every window gives a strided slice of the input. So a convolution or pool of any geometry can be
// computed tap by tap, with only slices and arithmetic. Channels come last in this file.
import * as tf from '@tensorflow/tfjs';
import type { Geometry } from './geometry.js';
import { unslice } from './shapes.js';

function paddingOf({ padding }: Geometry): [number, number][] {
  return [
    [0, 0],
    ...padding.map(([low, high]): [number, number] => [low, Math.max(high, 0)]),
    [0, 0],
  ];
}

export function paddedShape(shape: number[], geometry: Geometry): number[] {
  return paddingOf(geometry).map(([low, high], axis) => low + shape[axis] + high);
}

export function pad(x: tf.Tensor, geometry: Geometry, value = 0): tf.Tensor {
  const padding = paddingOf(geometry);
  return padding.flat().some(Boolean) ? tf.pad(x, padding, value) : x;
}

export function crop(padded: tf.Tensor, geometry: Geometry): tf.Tensor {
  const begin = paddingOf(geometry).map(([low]) => low);
  return tf.slice(padded, begin, [-1, ...geometry.input, -1]);
}

/** Where each tap starts in the padded input, in the order of a filter's elements. */
export function tapOffsets({ window, dilations }: Geometry): number[][] {
  return window.reduce<number[][]>(
    (offsets, size, axis) =>
      offsets.flatMap((offset) =>
        Array.from({ length: size }, (_, index) => [...offset, index * dilations[axis]]),
      ),
    [[]],
  );
}

export function tapAt(padded: tf.Tensor, offset: number[], geometry: Geometry): tf.Tensor {
  const { output, strides } = geometry;
  const [batch, channels] = [padded.shape[0], padded.shape[padded.rank - 1]];
  const begin = [0, ...offset, 0];
  if (strides.every((stride) => stride === 1))
    return tf.slice(padded, begin, [batch, ...output, channels]);
  const ends = offset.map((start, axis) => start + (output[axis] - 1) * strides[axis] + 1);
  return tf.stridedSlice(padded, begin, [batch, ...ends, channels], [1, ...strides, 1]);
}

/** Sums `term` over the taps, with only one term in memory at a time. */
export function sumOverTaps(
  geometry: Geometry,
  term: (offset: number[], index: number) => tf.Tensor,
): tf.Tensor {
  let sum: tf.Tensor | undefined;
  for (const [index, offset] of tapOffsets(geometry).entries()) {
    const before = sum;
    sum = tf.tidy(() =>
      before ? tf.add(before, term(offset, index)) : tf.clone(term(offset, index)),
    );
    before?.dispose();
  }
  return sum as tf.Tensor;
}

/** Adds each tap's gradient into the gradient of the padded input, which has this shape. */
export function scatterTaps(
  shape: number[],
  geometry: Geometry,
  gradientOfTap: (index: number) => tf.Tensor,
): tf.Tensor {
  return sumOverTaps(geometry, (offset, index) =>
    unslice(gradientOfTap(index), shape, [0, ...offset, 0], [1, ...geometry.strides, 1]),
  );
}

/** A mask for each tap: 1 where the tap is the first to hold its window's maximum `y`, else 0. */
export function argmaxMasks(x: tf.Tensor, y: tf.Tensor, geometry: Geometry): tf.Tensor[] {
  const padded = pad(x, geometry, -Infinity);
  let undecided = tf.fill(y.shape, 1);
  return tapOffsets(geometry).map((offset) => {
    const wins = tf.mul(
      undecided,
      tf.cast(tf.equal(tapAt(padded, offset, geometry), y), 'float32'),
    );
    undecided = tf.sub(undecided, wins);
    return wins;
  });
}
