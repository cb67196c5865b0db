import { hasConda } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { LOWERINGS } from '../../dist/backend/native/lowerings/table.js';
import { useBackend } from '../../dist/use-backend.js';
import { expectSameCompiled, play, times } from './compare.js';

const UNARY = `abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor isFinite isInf
  isNaN log log1p neg reciprocal round rsqrt sigmoid sign sin sinh sqrt square tan tanh
  elu leakyRelu relu relu6 selu softplus softmax logSoftmax step transpose reverse unstack max min
  mean prod sum argMax argMin cumsum cumprod topk`;
const BINARY = `add atan2 equal greater greaterEqual less lessEqual maximum minimum mul notEqual
  squaredDifference sub floorDiv mod pow div matMul`;

/** The value of `f`, and its gradient with respect to each input. */
const both = (f, ...inputs) => [f(...inputs), ...tf.grads((...xs) => f(...xs).square())(inputs)];
const random = (...shape) => tf.randomNormal(shape);
const unevenly = (x) => x.mul(random(...x.shape));

let norm: tf.layers.Layer;
const bounded = tf.layers.reLU({ maxValue: 1 });

/** Between them, these reach every kernel that can be part of a program. `x` has the shape [2, 4, 4, 4]. */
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
  activations: (x) =>
    [tf.elu, tf.relu, tf.tanh, tf.sigmoid, tf.abs, (y) => y.clipByValue(-0.2, 0.3)].map((f) =>
      both(f, x),
    ),
  'a bounded ReLU': (x) => both((y) => bounded.apply(y), x.mul(2).round()),
  'small products': (x) =>
    both((a, b) => a.matMul(b).tanh(), x.reshape([8, 16]).tile([4, 2]), random(32, 24)),
  'a batch norm in prediction': (x) =>
    tf.batchNorm(x, random(4), random(4).abs(), random(4), random(4)).add(x),
  prelu: (x) => both(tf.prelu, x, random(4)),
  powers: (x) => [2, 3, 4, 5].map((exponent) => both((y) => y.pow(exponent), x)),
  'a large softmax': (x) => {
    const logits = x.tile([8, 8, 1, 1]);
    return [
      both(tf.softmax, logits),
      both(tf.logSoftmax, logits.mul(50)),
      logits.sqrt().softmax(),
      logits.relu().log().softmax(),
    ];
  },
  fused: (x) => [
    tf.fused.matMul({ a: x, b: x, bias: random(4), activation: 'relu6' }),
    ...[tf.fused.conv2d, tf.fused.depthwiseConv2d].map((convolve) =>
      convolve({ x, filter: random(2, 2, 4, 1), strides: 1, pad: 'same', activation: 'elu' }),
    ),
  ],
  'a batch norm in training': (x) => both((y) => unevenly(norm.apply(y, { training: true })), x),
  'a weight that is used in a loop': (x) =>
    both(
      (w) =>
        x
          .reshape([8, 4, 4])
          .unstack()
          .reduce((h, row) => h.matMul(w).add(row).tanh()),
      random(4, 4),
    ),
  batchNorm: (x) =>
    both((y) => tf.batchNorm(y, random(4), random(4).abs(), random(4), random(4)), x),
  conv2d: (x) => both((y, f) => tf.conv2d(y, f, 2, 'same'), x, random(3, 3, 4, 2)),
  depthwise: (x) => both((y, f) => tf.depthwiseConv2d(y, f, 1, 'same'), x, random(3, 3, 4, 2)),
  conv3d: (x) =>
    both((y, f) => tf.conv3d(y, f, 1, 'same'), x.expandDims(-1), random(2, 2, 2, 1, 2)),
  pools: (x) => [tf.maxPool, tf.avgPool].map((pool) => both((y) => pool(y, 2, 2, 'valid'), x)),
  pool3d: (x) =>
    [tf.avgPool3d, tf.maxPool3d].map((pool) =>
      both((y) => pool(y, 2, 2, 'valid'), x.round().expandDims(-1)),
    ),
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
  blocks: (x) => both((y) => tf.depthToSpace(y, 2), x),
  pads: (x) => [tf.pad(x.flatten(), [[1, 2]], 7), tf.mirrorPad(x.flatten(), [[1, 2]], 'reflect')],
  pieces: (x) => [
    tf.stack([x, x]),
    tf.concat([x, x], 1),
    tf.split(x, [1, 3], 2),
    x.slice(1),
    tf.stridedSlice(x, [0, 1], [2, 4], [1, 2]),
    x.tile([1, 2, 1, 1]),
  ],
  "Adam's fused update": (x) => {
    const [rate, beta1, beta2, epsilon] = [0.1, 0.9, 0.99, 1e-3].map((number) => tf.scalar(number));
    const inputs = { weight: x, mean: x.sin(), meanSquare: x.exp(), gradient: x, rate, epsilon };
    return [x, tf.engine().runKernel('AdamUpdate', { ...inputs, beta1, beta2 })];
  },
  sums: (x) => tf.addN([x, x.cos(), x.mul(tf.range(0, 4))]),
  flip: (x) => tf.image.flipLeftRight(x),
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
    run(() =>
      flatten(compute(times(32, () => 0.98).reduce((x, k) => x.mul(k), random(2, 4, 4, 4)))),
    ),
  ).flat();

describe.runIf(hasConda())('deferred ops', () => {
  beforeAll(async () => {
    await useBackend('tensorflow', { log: () => {} });
    norm = tf.layers.batchNormalization();
    for (const layer of [norm, bounded]) layer.apply(tf.input({ shape: [4, 4, 4] }));
  });

  test.each(Object.keys(CASES))('%s runs in a graph, with the eager results', (name) => {
    expectSameCompiled(scenario(CASES[name]));
  });

  test('convolutions of any size, which are split among threads, keep their bits', () => {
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
            scenario((x) =>
              both(
                block,
                random(batch, side, side, channels).add(x.mean()),
                random(kernel, kernel, channels, filters),
              ),
            ),
          );
        },
      ),
      { numRuns: 15 },
    );
  });

  test('any chain of reshapes and broadcasts gives the eager elements', () => {
    const change = fc.tuple(fc.nat(4), fc.nat(99), fc.integer({ min: 1, max: 3 }));
    const apply = (x, [kind, place, size]) => {
      const axis = place % x.rank;
      const wide = x.shape.toSpliced(axis, 0, size);
      if (x.rank === 5 || (kind === 0 && x.rank > 1)) {
        const at = Math.min(axis, x.rank - 2);
        return x.reshape(x.shape.toSpliced(at, 2, x.shape[at] * x.shape[at + 1]));
      }
      if (kind === 1) return x.expandDims(axis).broadcastTo(wide);
      if (kind === 2 && x.shape[axis] % size === 0) return x.reshape(wide.with(axis + 1, -1));
      if (kind === 3) return x.add(random(...x.shape.slice(axis)));
      return x.mul(random(...x.shape.with(axis, 1)));
    };
    fc.assert(
      fc.property(fc.array(change, { minLength: 4, maxLength: 10 }), (changes) => {
        const chain = (run) => [run(() => changes.reduce(apply, random(2, 3)))];
        expect(play(chain, true).bits).toEqual(play(chain, false).bits);
      }),
      { numRuns: 300 },
    );
  });

  test('broadcasts along more axes than one op of TensorFlow takes', () => {
    const compute = () => {
      const x = tf.range(0, 12).reshape([1, 2, 1, 3, 1, 2]);
      const tiled = x.tile([2, 1, 2, 1, 2, 1]);
      const other = tf.range(0, 8).reshape([2, 1, 2, 1, 2, 1]);
      return [tiled, tiled.mul(other), tf.grad((y) => y.sum([1, 3, 5]).square())(tiled)];
    };
    const { results } = play((run) => run(compute), true);
    tf.setBackend('cpu');
    const expected = compute().map((each) => each.dataSync());
    tf.setBackend('tensorflow');
    expect(results.map(({ values }) => values)).toEqual(expected);
  });

  test.each([
    ['an index that is NaN', () => tf.gather(random(4), tf.tensor([1, Number.NaN]).toInt())],
    ['argMax at rank 8', () => random(2, 1, 2, 1, 2, 1, 2, 2).argMax(2)],
    ['reverse at rank 9', () => random(...times(9, () => 2)).reverse([0, 2, 4, 6, 8])],
    ['an empty filter', () => tf.conv2d(random(1, 4, 4, 0), random(2, 2, 0, 2), 1, 'same')],
  ])('%s throws at once, and not at the end of the step', (_, call) => {
    play((run) => [run(() => void expect(call).toThrow())], true);
  });

  test('a padding or a count that is not whole gives the eager result', () => {
    const compute = (run) => run(() => [random(2).pad([[0.5, 0.5]]), random(2).tile([1.5])]);
    expect(play(compute, true).results).toEqual(play(compute, false).results);
  });

  test('uniform integers fill a wide range, and stay below its end', () => {
    const draws = (min, max) =>
      play((run) => [run(() => tf.randomUniformInt([500], min, max))], true).results[0].values;
    expect(new Set(draws(0, 2 ** 30).map((draw) => draw % 8)).size).toBe(8);
    expect([...new Set(draws(2 ** 22, 2 ** 22 + 2))].sort()).toEqual([2 ** 22, 2 ** 22 + 1]);
  });

  test('the cases reach every kernel that has a lowering', () => {
    const spies = Object.keys(LOWERINGS).map((kernel) => [kernel, vi.spyOn(LOWERINGS, kernel)]);
    for (const each of Object.values(CASES)) play(scenario(each), true);
    expect(spies.filter(([, spy]) => spy.mock.calls.length === 0).map(([name]) => name)).toEqual(
      [],
    );
    vi.restoreAllMocks();
  });
});
