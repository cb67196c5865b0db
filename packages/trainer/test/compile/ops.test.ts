import { hasConda } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { OP_RULES } from '../../dist/compile/ops.js';
import { useBackend } from '../../dist/use-backend.js';
import { expectSameCompiled, play, times } from './compare.js';

const UNARY = `abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor isFinite isInf
  isNaN log log1p neg onesLike reciprocal round rsqrt sigmoid sign sin sinh sqrt square tan tanh
  zerosLike elu leakyRelu relu relu6 selu softplus softmax step transpose reverse unstack max min
  mean prod sum argMax argMin cumsum cumprod topk`;
const BINARY = `add atan2 equal greater greaterEqual less lessEqual maximum minimum mul notEqual
  squaredDifference sub floorDiv mod pow div matMul`;

/** The value of `f`, and its gradient with respect to each input. */
const both = (f, ...inputs) => [f(...inputs), ...tf.grads((...xs) => f(...xs).square())(inputs)];
const random = (...shape) => tf.randomNormal(shape);
const unevenly = (x) => x.mul(random(...x.shape));

/** Between them, these reach every op that may be deferred. `x` has the shape [2, 4, 4, 4]. */
const CASES = {
  ...Object.fromEntries(UNARY.split(/\s+/).map((name) => [name, (x) => Reflect.get(tf, name)(x)])),
  ...Object.fromEntries(
    BINARY.split(/\s+/).map((name) => [name, (x) => Reflect.get(tf, name)(x, x.cos())]),
  ),
  logic: (x) => {
    const [a, b] = [x.greater(0), x.less(1)];
    return [
      a.logicalAnd(b),
      a.logicalOr(b),
      a.logicalNot(),
      a.all(1),
      a.any(1),
      tf.where(a, x, x.neg()),
    ];
  },
  activations: (x) => [both(tf.elu, x), both(tf.relu, x)],
  batchNorm: (x) =>
    both((y) => tf.batchNorm(y, random(4), random(4).abs(), random(4), random(4)), x),
  conv2d: (x) => both((y, f) => tf.conv2d(y, f, 2, 'same'), x, random(3, 3, 4, 2)),
  depthwise: (x) => both((y, f) => tf.depthwiseConv2d(y, f, 1, 'same'), x, random(3, 3, 4, 2)),
  conv3d: (x) =>
    both((y, f) => tf.conv3d(y, f, 1, 'same'), x.expandDims(-1), random(2, 2, 2, 1, 2)),
  pools: (x) => [tf.maxPool, tf.avgPool].map((pool) => both((y) => pool(y, 2, 2, 'valid'), x)),
  pool3d: (x) => both((y) => tf.avgPool3d(y, 2, 2, 'valid'), x.expandDims(-1)),
  'overlapping pools': (x) =>
    [2, 3].flatMap((size) =>
      [1, 2].map((stride) =>
        both(
          (y) => unevenly(tf.maxPool(y, size, stride, 'same')),
          x.tile([1, 3, 3, 1]).add(random(12, 12, 4)),
        ),
      ),
    ),
  'a pool with ties': (x) => both((y) => tf.maxPool(y, 2, 2, 'valid'), x.round()),
  'a pool with zeros of both signs': (x) => tf.maxPool(x.mul(0), 2, 2, 'valid'),
  'NaN in activations': (x) =>
    [tf.relu, tf.relu6, tf.elu, tf.leakyRelu, tf.tanh, tf.softmax].map((f) => f(x.sqrt())),
  'NaN in pools': (x) => [tf.maxPool, tf.avgPool].map((pool) => pool(x.sqrt(), 2, 2, 'valid')),
  resize: (x) =>
    [tf.image.resizeBilinear, tf.image.resizeNearestNeighbor].map((resize) =>
      both((y) => resize(y, [3, 6]), x),
    ),
  blocks: (x) => [
    tf.depthToSpace(x, 2),
    both(
      (y) =>
        tf.spaceToBatchND(
          y,
          [2, 2],
          [
            [0, 0],
            [0, 0],
          ],
        ),
      x,
    ),
  ],
  pads: (x) => [tf.pad(x.flatten(), [[1, 2]], 7), tf.mirrorPad(x.flatten(), [[1, 2]], 'reflect')],
  pieces: (x) => [
    tf.stack([x, x]),
    tf.concat([x, x], 1),
    tf.split(x, [1, 3], 2),
    x.slice(1),
    tf.stridedSlice(x, [0, 1], [2, 4], [1, 2]),
    x.tile([1, 2, 1, 1]),
  ],
  cast: (x) => x.toInt(),
  einsum: (x) => tf.einsum('abcd,abde->abce', x, x),
  indices: (x) => [tf.oneHot(x.argMax(1), 4), both((y) => tf.gather(y, [1, 1, 0], 1), x)],
  fill: (x) => [tf.fill([2, 3], 5), both(tf.sum, x)],
};

/** Every tensor in a nest of arrays and objects. */
const flatten = (nest) =>
  nest instanceof tf.Tensor ? [nest] : Object.values(nest).flatMap(flatten);

/** Enough ops come first for there to be a graph. */
const scenario = (compute) => (run) =>
  times(4, () =>
    run(() => flatten(compute(times(8, () => 0.9).reduce((x, k) => x.mul(k), random(2, 4, 4, 4))))),
  ).flat();

describe.runIf(hasConda())('deferred ops', () => {
  beforeAll(() => useBackend('tensorflow', { log: () => {} }));

  test.each(Object.keys(CASES))('%s runs in a graph, with the eager bits', (name) => {
    const eagerOps = play(scenario(CASES[name]), false).ops;
    const { ops, graphsLoaded } = expectSameCompiled(scenario(CASES[name]));
    // One step is recorded, one checks the graph, and the other two run no op by itself.
    expect({ ops: ops.length, graphsLoaded }).toEqual({
      ops: eagerOps.length / 2,
      graphsLoaded: 1,
    });
  });

  test('convolutions of any size, which are split among threads, keep the eager bits', () => {
    const upTo = (max) => fc.integer({ min: 1, max });
    fc.assert(
      fc.property(
        upTo(33),
        upTo(24),
        upTo(40),
        upTo(40),
        upTo(4),
        upTo(2),
        (batch, side, channels, filters, kernel, stride) => {
          const block = (y, f) => tf.maxPool(tf.conv2d(y, f, stride, 'same').relu(), 2, 2, 'same');
          expectSameCompiled(
            scenario(() =>
              both(
                block,
                random(batch, side, side, channels),
                random(kernel, kernel, channels, filters),
              ),
            ),
          );
        },
      ),
      { numRuns: 15 },
    );
  });

  test('a 3D max pool, which runs at once, keeps the eager bits on ties', () => {
    expectSameCompiled(
      scenario((x) => both((y) => tf.maxPool3d(y, 2, 2, 'valid'), x.round().expandDims(-1))),
    );
  });

  test('the cases reach every op that has a rule', () => {
    const reached = new Set(
      Object.values(CASES).flatMap((each) => play(scenario(each), false).ops),
    );
    expect([...OP_RULES.keys()].filter((name) => !reached.has(name))).toEqual([]);
  });
});
