// Convolutions, pools, normalisations and resizing.
import * as tf from '@tensorflow/tfjs';
import { type Cases, floats, forwardCase, given, merge, opCases } from './case.js';

const image = (): tf.Variable => floats([2, 7, 6, 3]);
const volume = (): tf.Variable => floats([2, 5, 4, 6, 2]);
const PADS = ['valid', 'same'] as const;
const STRIDES: (number | [number, number])[] = [1, 2, [3, 1]];

export const IMAGES: Cases = merge([
  PADS.flatMap((pad) =>
    STRIDES.flatMap((strides) => [
      opCases(
        `conv2d ${pad} ${strides}`,
        (x, filter) => tf.conv2d(x, filter, strides, pad),
        () => [image(), floats([3, 2, 3, 4])],
      ),
      opCases(
        `maxPool ${pad} ${strides}`,
        (x) => tf.maxPool(x, [3, 2], strides, pad),
        () => [image()],
      ),
      opCases(
        `avgPool ${pad} ${strides}`,
        (x) => tf.avgPool(x, [3, 2], strides, pad),
        () => [image()],
      ),
    ]),
  ),
  PADS.flatMap((pad) =>
    [1, 2].flatMap((strides) => [
      ...[1, 2].map((multiplier) =>
        opCases(
          `depthwiseConv2d ${pad} ${strides} ×${multiplier}`,
          (x, filter) => tf.depthwiseConv2d(x, filter, strides, pad),
          () => [image(), floats([3, 2, 3, multiplier])],
        ),
      ),
      opCases(
        `conv1d ${pad} ${strides}`,
        (x, filter) => tf.conv1d(x, filter, strides, pad),
        () => [floats([2, 9, 3]), floats([4, 3, 2])],
      ),
      opCases(
        `conv3d ${pad} ${strides}`,
        (x, filter) => tf.conv3d(x, filter, strides, pad),
        () => [volume(), floats([2, 3, 2, 2, 3])],
      ),
      opCases(
        `maxPool3d ${pad} ${strides}`,
        (x) => tf.maxPool3d(x, [2, 3, 2], strides, pad),
        () => [volume()],
      ),
      opCases(
        `avgPool3d ${pad} ${strides}`,
        (x) => tf.avgPool3d(x, [2, 3, 2], strides, pad),
        () => [volume()],
      ),
    ]),
  ),
  PADS.flatMap((pad) => [
    forwardCase(
      `dilated conv2d ${pad}`,
      (x, filter) => tf.conv2d(x, filter, 1, pad, 'NHWC', 2),
      () => [image(), floats([3, 2, 3, 4])],
    ),
    forwardCase(
      `dilated depthwiseConv2d ${pad}`,
      (x, filter) => tf.depthwiseConv2d(x, filter, 1, pad, 'NHWC', 2),
      () => [image(), floats([2, 2, 3, 2])],
    ),
    opCases(
      `conv2dTranspose ${pad}`,
      (x, filter) =>
        tf.conv2dTranspose(x, filter, pad === 'same' ? [2, 14, 12, 4] : [2, 15, 12, 4], 2, pad),
      () => [image(), floats([3, 2, 4, 3])],
    ),
  ]),
  opCases(
    'conv2d with a number for padding',
    (x, filter) => tf.conv2d(x, filter, 2, 1),
    () => [image(), floats([3, 3, 3, 2])],
  ),
  opCases(
    'conv2d with explicit padding',
    (x, filter) =>
      tf.conv2d(x, filter, 1, [
        [0, 0],
        [2, 0],
        [0, 1],
        [0, 0],
      ]),
    () => [image(), floats([3, 3, 3, 2])],
  ),
  opCases(
    'conv2d with channels first',
    (x, filter) => tf.conv2d(x, filter, 2, 'same', 'NCHW'),
    () => [floats([2, 3, 7, 6]), floats([3, 2, 3, 4])],
  ),
  opCases(
    'conv2d of one image',
    (x, filter) => tf.conv2d(x, filter, 1, 'same'),
    () => [floats([4, 4, 1]), floats([1, 1, 1, 2])],
  ),
  opCases(
    'separableConv2d',
    (x, a, b) => tf.separableConv2d(x, a, b, 1, 'same'),
    () => [image(), floats([3, 3, 3, 2]), floats([1, 1, 6, 2])],
  ),
  (['conv2d', 'depthwiseConv2d'] as const).map((name) =>
    opCases(
      `fused ${name}`,
      (x, filter, bias) =>
        tf.fused[name]({ x, filter, bias, strides: 1, pad: 'same', activation: 'relu' }),
      () => [image(), floats([3, 3, 3, name === 'conv2d' ? 3 : 1]), floats([3])],
    ),
  ),
  forwardCase(
    'fused conv2d with prelu',
    (x, filter, preluActivationWeights) =>
      tf.fused.conv2d({
        x,
        filter,
        strides: 1,
        pad: 'same',
        activation: 'prelu',
        preluActivationWeights,
      }),
    () => [image(), floats([3, 3, 3, 2]), floats([2])],
  ),
  opCases(
    'maxPool of negatives',
    (x) => tf.maxPool(x, 3, 2, 'same'),
    () => [floats([1, 5, 5, 1], -9, -1)],
  ),
  opCases(
    'maxPool with ties',
    (x) => tf.maxPool(x, 2, 2, 'valid'),
    () => [given([1, 1, 0, 0, 1, 1, 0, 0], [1, 2, 4, 1])],
  ),
  forwardCase(
    'maxPool, rounding up',
    (x) => tf.maxPool(x, 3, 2, 0, 'ceil'),
    () => [image()],
  ),
  opCases(
    'batchNorm',
    (x, mean, variance, offset, scale) => tf.batchNorm(x, mean, variance, offset, scale),
    () => [image(), floats([3]), floats([3], 0.5, 2), floats([3]), floats([3])],
  ),
  opCases(
    'localResponseNormalization',
    (x) => tf.localResponseNormalization(x, 1, 2, 0.5, 0.75),
    () => [floats([1, 2, 2, 5])],
  ),
  (['resizeBilinear', 'resizeNearestNeighbor'] as const).flatMap((name) =>
    (
      [
        [14, 18],
        [4, 9],
      ] as [number, number][]
    ).flatMap((size) => [
      opCases(
        `${name} to ${size}`,
        (x) => tf.image[name](x, size),
        () => [image()],
      ),
      opCases(
        `${name} to ${size}, aligned`,
        (x) => tf.image[name](x, size, true),
        () => [image()],
      ),
      forwardCase(
        `${name} to ${size}, by centres`,
        (x) => tf.image[name](x, size, false, true),
        () => [image()],
      ),
    ]),
  ),
]);
