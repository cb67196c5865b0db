// Elementwise ops, reductions and matrix products.
import * as tf from '@tensorflow/tfjs';
import {
  booleans,
  type Cases,
  floats,
  forwardCase,
  given,
  integers,
  merge,
  type Op,
  opCases,
} from './case.js';

const ops = tf as unknown as Record<string, Op>;
const words = (text: string): string[] => text.split(/\s+/);

const ANYWHERE = words(`abs neg sign square ceil floor round sin cos tan tanh asin acos atan sinh
  cosh asinh atanh erf exp expm1 log1p relu relu6 elu selu leakyRelu sigmoid softplus step
  logSigmoid softmax logSoftmax zerosLike onesLike clone`);
const ABOVE_ONE = words('sqrt rsqrt log reciprocal acosh');
const BINARY = words('add sub mul div maximum minimum squaredDifference atan2 mod floorDiv pow');
const COMPARISONS = words('equal notEqual greater greaterEqual less lessEqual');
const REDUCTIONS = words('sum mean max min prod logSumExp');
const EDGES = [0, -0.5, 0.5, 1.5, 2.5, -7, 6, 40, -40, Infinity, -Infinity];

export const ARITHMETIC: Cases = merge([
  ANYWHERE.map((name) =>
    opCases(
      name,
      (x) => ops[name](x),
      () => [floats([2, 3], -0.9, 0.9)],
    ),
  ),
  ABOVE_ONE.map((name) => opCases(name, ops[name], () => [floats([2, 3], 1.1, 4)])),
  words('abs sign round relu relu6 elu sigmoid softplus tanh step exp erf').map((name) =>
    forwardCase(
      `${name} at the edges`,
      (x) => ops[name](x),
      () => [given(EDGES)],
    ),
  ),
  words('isNaN isInf isFinite').map((name) =>
    forwardCase(name, ops[name], () => [given([...EDGES, NaN])]),
  ),
  words('abs neg sign square relu').map((name) =>
    forwardCase(`${name} of integers`, ops[name], () => [integers([9], -5, 5)]),
  ),
  opCases('relu at zero', tf.relu, () => [given([0, 0, 1, -1])]),
  opCases('prelu', tf.prelu, () => [floats([2, 3]), floats([3])]),
  opCases(
    'clipByValue',
    (x) => tf.clipByValue(x, -0.3, 0.4),
    () => [floats([9])],
  ),
  forwardCase(
    'clipByValue with one bound',
    (x) => tf.clipByValue(x, 0, Infinity),
    () => [floats([9])],
  ),
  opCases(
    'addN',
    (...terms) => tf.addN(terms),
    () => [floats([4]), floats([4]), floats([4])],
  ),

  BINARY.flatMap((name) => [
    opCases(name, ops[name], () => [floats([2, 3], 0.5, 3), floats([2, 3], 0.5, 2)]),
    // TensorFlow.js has no gradient for these when they broadcast.
    (/mum$|^squared/.test(name) ? forwardCase : opCases)(`${name}, broadcast`, ops[name], () => [
      floats([2, 1, 3], 0.5, 3),
      floats([4, 1], 0.5, 2),
    ]),
  ]),
  words('add sub mul div mod floorDiv maximum').map((name) =>
    forwardCase(`${name} of integers`, ops[name], () => [
      integers([12], -9, 9),
      given([2, -3, 4, -1, 5, 3, 2, -3, 4, -1, 5, 3], [12], 'int32'),
    ]),
  ),
  forwardCase('divNoNan', tf.divNoNan, () => [floats([3]), given([2, 0, -1])]),
  forwardCase('mod of negatives', tf.mod, () => [
    given([5.5, -5.5, 5.5, -5.5, 4]),
    given([2, 2, -2, -2, -2]),
  ]),
  opCases(
    'pow of negatives',
    (x) => [tf.pow(x, 2), tf.pow(x, 3)],
    () => [floats([5], -2, -1)],
  ),
  forwardCase('add of a float and an integer', tf.add, () => [floats([3]), integers([3], 0, 5)]),
  COMPARISONS.map((name) =>
    forwardCase(name, ops[name], () => [integers([4, 3], 0, 3), integers([3], 0, 3)]),
  ),
  words('logicalAnd logicalOr logicalXor').map((name) =>
    forwardCase(name, ops[name], () => [booleans([4, 3]), booleans([3])]),
  ),
  forwardCase('bitwiseAnd', tf.bitwiseAnd, () => [integers([6], 0, 99), integers([6], 0, 99)]),
  opCases('where', tf.where, () => [booleans([2, 3]), floats([2, 3]), floats([3])]),
  (['int32', 'bool'] as const).map((dtype) =>
    forwardCase(
      `cast to ${dtype}`,
      (x) => tf.cast(x, dtype),
      () => [given([0, 0.4, -0.6, 2.7, -2.7])],
    ),
  ),
  forwardCase(
    'cast of booleans',
    (x) => tf.cast(x, 'float32'),
    () => [booleans([5])],
  ),

  REDUCTIONS.flatMap((name) =>
    [undefined, 0, name === 'prod' ? 2 : -1, [0, 2]].map((axis) =>
      opCases(
        `${name} over ${axis ?? 'all'}`,
        (x) => ops[name](x, axis),
        () => [floats([2, 3, 4])],
      ),
    ),
  ),
  REDUCTIONS.map((name) =>
    opCases(
      `${name}, keeping dims`,
      (x) => ops[name](x, 1, true),
      () => [floats([2, 3, 2])],
    ),
  ),
  words('sum max min prod').map((name) =>
    forwardCase(
      `${name} of integers`,
      (x) => ops[name](x, 1),
      () => [integers([3, 4], -5, 5)],
    ),
  ),
  words('sum all any').map((name) =>
    forwardCase(
      `${name} of booleans`,
      (x) => ops[name](x, 1),
      () => [booleans([8, 2])],
    ),
  ),
  opCases(
    'max with ties',
    (x) => tf.max(x, 1),
    () => [given([1, 1, 0, -2, -2, -3], [2, 3])],
  ),
  words('argMax argMin').flatMap((name) =>
    [0, 1, -1].map((axis) =>
      forwardCase(
        `${name} over ${axis}`,
        (x) => ops[name](x, axis),
        () => [floats([3, 4, 5])],
      ),
    ),
  ),
  forwardCase(
    'argMax with ties',
    (x) => tf.argMax(x, 1),
    () => [given([1, 1, 0, -3, -2, -2], [2, 3])],
  ),
  opCases(
    'moments',
    (x) => Object.values(tf.moments(x, [0, 1])),
    () => [floats([2, 3, 4])],
  ),
  opCases(
    'norm',
    (x) => [tf.norm(x), tf.norm(x, 1, 0)],
    () => [floats([3, 4])],
  ),
  [false, true].flatMap((exclusive) =>
    [false, true].flatMap((reverse) => [
      opCases(
        `cumsum ${exclusive} ${reverse}`,
        (x) => tf.cumsum(x, 1, exclusive, reverse),
        () => [floats([2, 40])],
      ),
      forwardCase(
        `cumprod ${exclusive} ${reverse}`,
        (x) => tf.cumprod(x, 0, exclusive, reverse),
        () => [floats([4, 2])],
      ),
    ]),
  ),
  forwardCase(
    'topk',
    (x) => Object.values(tf.topk(x, 3)),
    () => [floats([2, 2, 7])],
  ),
  forwardCase(
    'topk of a vector',
    (x) => Object.values(tf.topk(x, 1)),
    () => [integers([7], 0, 1000)],
  ),

  [false, true].flatMap((first) =>
    [false, true].flatMap((second) =>
      [[], [2], [2, 3]].map((batch) =>
        opCases(
          `matMul [${batch}] ${first} ${second}`,
          (a, b) => tf.matMul(a, b, first, second),
          () => [
            floats([...batch, ...(first ? [4, 3] : [3, 4])]),
            floats([...batch, ...(second ? [5, 4] : [4, 5])]),
          ],
        ),
      ),
    ),
  ),
  forwardCase(
    'matMul with one matrix',
    (a, b) => tf.matMul(a, b, true),
    () => [floats([2, 4, 3]), floats([4, 5])],
  ),
  forwardCase('matMul, broadcast', tf.matMul, () => [floats([1, 3, 4]), floats([2, 4, 5])]),
  opCases('dot', tf.dot, () => [floats([4]), floats([4, 2])]),
  opCases('outerProduct', tf.outerProduct, () => [floats([4]), floats([2])]),
  (['linear', 'relu', 'relu6', 'elu', 'leakyrelu', 'sigmoid'] as const).map((activation) =>
    opCases(
      `fused matMul with ${activation}`,
      (a, b, bias) => tf.fused.matMul({ a, b, bias, activation, leakyreluAlpha: 0.1 }),
      () => [floats([3, 4]), floats([4, 5]), floats([5])],
    ),
  ),
  Object.entries({
    'ij,jk->ik': [
      [2, 3],
      [3, 4],
    ],
    'bqd,bkd->bkq': [
      [2, 3, 4],
      [2, 5, 4],
    ],
    'ijk->ki': [[2, 3, 4]],
    'i,j->ij': [[2], [3]],
    'ij,jk->k': [
      [2, 3],
      [3, 4],
    ],
  }).map(([equation, shapes]) =>
    forwardCase(
      `einsum ${equation}`,
      (...inputs) => tf.einsum(equation, ...inputs),
      () => shapes.map((shape) => floats(shape)),
    ),
  ),
  {
    'a gradient of a gradient'() {
      const w = floats([3, 2]);
      const slope = tf.grad((x) => tf.sum(tf.square(tf.matMul(x, w))));
      const x = floats([2, 3]);
      return Object.values(tf.variableGrads(() => tf.sum(tf.square(slope(x))), [w]).grads);
    },
  },
]);
