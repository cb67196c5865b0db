// Pools and their gradients tap by tap, for the paddings that a backend does not take.
import * as tf from '@tensorflow/tfjs';
import { type Geometry, type PoolAttrs, poolGeometry } from '../geometry.js';
import {
  argmaxMasks,
  crop,
  pad,
  paddedShape,
  scatterTaps,
  sumOverTaps,
  tapAt,
  tapOffsets,
} from '../taps.js';
import type { Kernel, Kernels } from './kernel.js';

type Compute = (inputs: tf.NamedTensorMap, geometry: Geometry) => tf.Tensor;

function windowSums(x: tf.Tensor, geometry: Geometry): tf.Tensor {
  const padded = pad(x, geometry);
  return sumOverTaps(geometry, (offset) => tapAt(padded, offset, geometry));
}

/** The padding does not count towards a window's mean. */
function windowSizes(geometry: Geometry): tf.Tensor {
  return tf.maximum(windowSums(tf.fill([1, ...geometry.input, 1], 1), geometry), 1);
}

const average: Compute = ({ x }, geometry) =>
  tf.div(windowSums(x, geometry), windowSizes(geometry));

const averageGradient: Compute = ({ dy, input }, geometry) => {
  const share = tf.div(dy, windowSizes(geometry));
  return crop(
    scatterTaps(paddedShape(input.shape, geometry), geometry, () => share),
    geometry,
  );
};

const max: Compute = ({ x }, geometry) => {
  const padded = pad(x, geometry, -Infinity);
  const taps = tapOffsets(geometry).map((offset) => tapAt(padded, offset, geometry));
  return taps.reduce((greatest, tap) => tf.maximum(greatest, tap));
};

const maxGradient: Compute = ({ dy, input, output }, geometry) => {
  const wins = argmaxMasks(input, output, geometry);
  const shape = paddedShape(input.shape, geometry);
  return crop(
    scatterTaps(shape, geometry, (index) => tf.mul(dy, wins[index])),
    geometry,
  );
};

function always(compute: Compute): Kernel {
  return ({ inputs, attrs }) =>
    tf.tidy(() => compute(inputs, poolGeometry((inputs.x ?? inputs.input).shape, attrs)));
}

function ifPaddedByNumber(compute: Compute): Kernel {
  return (call, stock) =>
    typeof (call.attrs as PoolAttrs).pad === 'string' ? undefined : always(compute)(call, stock);
}

export const maxPoolByTaps: Kernel = always(max);

/** @param hasGradients Whether the backend's own gradients are right for 'same' and 'valid'. */
export function poolKernels(hasGradients: boolean): Kernels {
  const forGradient = hasGradients ? ifPaddedByNumber : always;
  return Object.fromEntries(
    ['Pool', 'Pool3D'].flatMap((pool) => [
      [`Avg${pool}`, ifPaddedByNumber(average)],
      [`Avg${pool}Grad`, forGradient(averageGradient)],
      [`Max${pool}`, ifPaddedByNumber(max)],
      [`Max${pool}Grad`, forGradient(maxGradient)],
    ]),
  );
}
