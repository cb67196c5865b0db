// Ops that rearrange and index, and those that XLA leaves to the host.
import * as tf from '@tensorflow/tfjs';
import {
  booleans,
  type Cases,
  floats,
  forwardCase,
  given,
  integers,
  merge,
  opCases,
} from './case.js';

const cube = (): tf.Variable[] => [floats([2, 3, 4])];
const image = (): tf.Variable[] => [floats([2, 4, 6, 4])];

export const ARRAYS: Cases = merge([
  opCases('reshape', (x) => tf.reshape(x, [4, -1]), cube),
  opCases(
    'expandDims and squeeze',
    (x) => [tf.expandDims(x, -1), tf.squeeze(tf.expandDims(x, 1))],
    cube,
  ),
  opCases('transpose', (x) => [tf.transpose(x), tf.transpose(x, [1, 2, 0])], cube),
  opCases('reverse', (x) => [tf.reverse(x), tf.reverse(x, [-1])], cube),
  opCases('tile', (x) => tf.tile(x, [2, 1, 3]), cube),
  opCases(
    'broadcastTo',
    (x) => tf.broadcastTo(x, [2, 3, 4]),
    () => [floats([3, 1])],
  ),
  [0, 1, -1].flatMap((axis) => [
    opCases(
      `concat on ${axis}`,
      (a, b) => tf.concat([a, b, a], axis),
      () => [...cube(), ...cube()],
    ),
    opCases(
      `stack on ${axis}`,
      (a, b) => tf.stack([a, b], axis),
      () => [...cube(), ...cube()],
    ),
    opCases(`unstack on ${axis}`, (x) => tf.unstack(x, axis), cube),
  ]),
  forwardCase(
    'concat of booleans',
    (a, b) => tf.concat([a, b]),
    () => [booleans([2]), booleans([3])],
  ),
  forwardCase('concat with nothing', (x) => tf.concat([tf.zeros([0, 3, 4]), x]), cube),
  forwardCase('sum of nothing', (x) => tf.sum(tf.slice(x, [0, 0, 0], [2, 0, 4]), 1), cube),
  forwardCase(
    'unstack of one',
    (x) => tf.unstack(x),
    () => [floats([1, 3])],
  ),
  forwardCase('split with an empty part', (x) => tf.split(x, [0, 3], 1), cube),
  opCases('split evenly', (x) => tf.split(x, 2, 2), cube),
  opCases('split by sizes', (x) => tf.split(x, [1, -1], 1), cube),
  opCases('split, with a part unused', (x) => tf.split(x, 3, 1)[1], cube),
  forwardCase('split into one', (x) => tf.split(x, 1, 1), cube),
  opCases('slice', (x) => [tf.slice(x, [1, 0, 1], [1, -1, 2]), tf.slice(x, 1)], cube),
  forwardCase('stridedSlice', (x) => tf.stridedSlice(x, [0, 0, 1], [2, 3, 4], [1, 2, 2]), cube),
  forwardCase(
    'stridedSlice backwards',
    (x) => tf.stridedSlice(x, [1, 2, 3], [0, 0, 0], [-1, -1, -2], 0, 2),
    cube,
  ),
  forwardCase(
    'stridedSlice with masks',
    (x) => tf.stridedSlice(x, [1, 0, 0], [2, 0, 3], [1, 1, 2], 0, 0, 0, 2, 1),
    cube,
  ),
  opCases(
    'pad',
    (x) =>
      tf.pad(
        x,
        [
          [0, 1],
          [2, 0],
          [1, 1],
        ],
        0.5,
      ),
    cube,
  ),
  (['reflect', 'symmetric'] as const).map((mode) =>
    opCases(
      `mirrorPad ${mode}`,
      (x) =>
        tf.mirrorPad(
          x,
          [
            [0, 1],
            [2, 0],
            [1, 2],
          ],
          mode,
        ),
      cube,
    ),
  ),
  opCases(
    'spaceToBatchND',
    (x) =>
      tf.spaceToBatchND(
        x,
        [2, 3],
        [
          [1, 1],
          [0, 3],
        ],
      ),
    image,
  ),
  opCases(
    'batchToSpaceND',
    (x) =>
      tf.batchToSpaceND(
        x,
        [1, 2],
        [
          [1, 0],
          [2, 1],
        ],
      ),
    image,
  ),
  forwardCase('depthToSpace', (x) => tf.depthToSpace(x, 2), image),
  forwardCase('flipLeftRight', tf.image.flipLeftRight, image),
  forwardCase('diag', tf.diag, () => [floats([3])]),
  forwardCase('bandPart', (x) => tf.linalg.bandPart(x, 1, 0), cube),

  [0, 1, 2].map((axis) =>
    opCases(
      `gather on ${axis}`,
      (x, at) => tf.gather(x, at, axis),
      () => [...cube(), integers([5], 0, 2)],
    ),
  ),
  opCases(
    'gather by a matrix',
    (x, at) => tf.gather(x, at),
    () => [floats([5, 3]), integers([2, 4], 0, 5)],
  ),
  forwardCase(
    'gather by a scalar',
    (x, at) => tf.gather(x, at, 1),
    () => [...cube(), integers([], 0, 3)],
  ),
  forwardCase(
    'gather of integers',
    (x, at) => tf.gather(x, at),
    () => [integers([5], 0, 99), integers([4], 0, 5)],
  ),
  [1, 2].map((axis) =>
    forwardCase(
      `gather in batches on ${axis}`,
      (x, at) => tf.gather(x, at, axis, 1),
      () => [...cube(), integers([2, 5], 0, 3)],
    ),
  ),
  forwardCase('gatherND', tf.gatherND, () => [...cube(), integers([3, 2, 2], 0, 2)]),
  forwardCase(
    'scatterND',
    (at, x) => tf.scatterND(at, x, [2, 3, 4]),
    () => [integers([5, 2], 0, 2), floats([5, 4])],
  ),
  forwardCase('tensorScatterUpdate', tf.tensorScatterUpdate, () => [
    floats([4, 2]),
    given([3, 1], [2, 1], 'int32'),
    floats([2, 2]),
  ]),
  opCases(
    'unsortedSegmentSum',
    (x, ids) => tf.unsortedSegmentSum(x, ids, 4),
    () => [floats([6, 2]), given([0, 2, -1, 2, 3, 0], [6], 'int32')],
  ),
  forwardCase(
    'oneHot',
    (x) => [tf.oneHot(x, 4), tf.oneHot(x, 3, 5, -1)],
    () => [integers([2, 3], -1, 4)],
  ),
  forwardCase(
    'fill, range and linspace',
    (x) => [x.add(tf.fill([4], 2.5)), x.add(tf.range(0, 4)), x.add(tf.linspace(0, 1, 4))],
    () => [floats([4])],
  ),
  forwardCase(
    'a large tensor',
    (x) => tf.sum(x.mul(tf.ones([70, 90])), 1),
    () => [floats([70, 90])],
  ),

  forwardCase(
    'unique',
    (x) => Object.values(tf.unique(x.add(1))),
    () => [given([3, 1, 3, 2])],
  ),
  forwardCase(
    'bincount',
    (x) => tf.bincount(x, tf.tensor1d([]), 5),
    () => [integers([9], 0, 5)],
  ),
  forwardCase('searchSorted', tf.searchSorted, () => [given([-0.5, 0, 0.5]), floats([6])]),
  forwardCase(
    'rfft',
    (x) => [tf.real(tf.spectral.rfft(x)), tf.abs(tf.spectral.rfft(x))],
    () => [floats([2, 8])],
  ),
  forwardCase(
    'cropAndResize',
    (x) => tf.image.cropAndResize(x, [[0.1, 0.2, 0.8, 0.9]], [1], [3, 2]),
    image,
  ),
  forwardCase(
    'nonMaxSuppression',
    (scores) =>
      tf.image.nonMaxSuppression(
        [
          [0, 0, 1, 1],
          [0, 0, 1, 0.9],
          [2, 2, 3, 3],
        ],
        scores,
        3,
        0.5,
      ),
    () => [floats([3], 0, 1)],
  ),
  opCases(
    'dilation2d',
    (x, filter) => tf.dilation2d(x, filter, 1, 'same'),
    () => [...image(), floats([2, 2, 4])],
  ),
  { 'a seeded draw': () => [tf.grad((x) => tf.dropout(x, 0.5, undefined, 7))(floats([20]))] },
]);
