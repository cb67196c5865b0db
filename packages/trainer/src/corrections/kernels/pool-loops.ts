// The gradients of pools as plain loops. On the CPU these are several times faster than going tap
// by tap.
import * as tf from '@tensorflow/tfjs';
import { type Geometry, type PoolAttrs, poolGeometry } from '../geometry.js';
import { sizeOf } from '../shapes.js';
import type { Kernel, Kernels } from './kernel.js';

type Arrays = Record<'x' | 'dy' | 'dx', Float32Array>;
/** Adds `dy[from]` to its window in `dx`. The window's pixels are at `start` plus each offset. */
type Spread = (arrays: Arrays, from: number, start: number, offsets: number[]) => void;

const toAll: Spread = ({ dy, dx }, from, start, offsets) => {
  const share = dy[from] / offsets.length;
  for (let index = 0; index < offsets.length; index++) dx[start + offsets[index]] += share;
};

const toFirstMaximum: Spread = ({ x, dy, dx }, from, start, offsets) => {
  let best = start + offsets[0];
  for (let index = 1; index < offsets.length; index++)
    if (x[start + offsets[index]] > x[best]) best = start + offsets[index];
  dx[best] += dy[from];
};

/** For each pixel of the output, the flat indices of the input pixels under its window. */
function windowsOf({ input, output, window, strides, padding }: Geometry): number[][] {
  let windows = [[0]];
  for (const [axis, length] of input.entries()) {
    const spans = Array.from({ length: output[axis] }, (_, position) =>
      Array.from(
        { length: window[axis] },
        (_, tap) => position * strides[axis] - padding[axis][0] + tap,
      ).filter((index) => index >= 0 && index < length),
    );
    windows = windows.flatMap((pixels) =>
      spans.map((span) => pixels.flatMap((pixel) => span.map((index) => pixel * length + index))),
    );
  }
  return windows;
}

function gradient(spread: Spread): Kernel {
  return ({ inputs: { dy, input }, attrs }) => {
    const [batch, channels] = [input.shape[0], input.shape[input.rank - 1]];
    const windows = windowsOf(poolGeometry(input.shape, attrs as PoolAttrs)).map((pixels) =>
      pixels.map((pixel) => pixel * channels),
    );
    const sampleSize = sizeOf(input.shape.slice(1));
    const arrays = {
      x: input.dataSync(),
      dy: dy.dataSync(),
      dx: new Float32Array(input.size),
    } as Arrays;
    let from = 0;
    for (let sample = 0; sample < batch; sample++) {
      for (const offsets of windows) {
        for (let channel = 0; channel < channels; channel++)
          spread(arrays, from++, sample * sampleSize + channel, offsets);
      }
    }
    return tf.tensor(arrays.dx, input.shape);
  };
}

export const POOL_GRADIENT_LOOPS: Kernels = {
  AvgPoolGrad: gradient(toAll),
  AvgPool3DGrad: gradient(toAll),
  MaxPoolGrad: gradient(toFirstMaximum),
  MaxPool3DGrad: gradient(toFirstMaximum),
};
