import * as tf from '@tensorflow/tfjs';
import { canFuse, FusedKernel } from '../fused-kernels.js';
import { runKernel, sumTo } from '../shapes.js';
import { type Gradient, type Gradients, saving } from './gradient.js';

type Partial = (dy: tf.Tensor, a: tf.Tensor, b: tf.Tensor) => tf.Tensor;

/** The smallest positive float32 that is not subnormal. */
const LEAST_POSITIVE = 2 ** -126;

const toFloat = (x: tf.Tensor): tf.Tensor => tf.cast(x, 'float32');

/** The gradient of an op whose two inputs are broadcast against each other. */
function binary(byA: Partial, byB: Partial): Gradient {
  return saving(['a', 'b'], (dy, { a, b }) => ({
    a: () => sumTo(byA(dy, a, b), a.shape),
    b: () => sumTo(byB(dy, a, b), b.shape),
  }));
}

/** Passes the gradient on where a comparison holds. */
function when(compare: (a: tf.Tensor, b: tf.Tensor) => tf.Tensor): Partial {
  return (dy, a, b) => tf.mul(dy, toFloat(compare(a, b)));
}

/** The gradient of an activation whose slope follows from its result. */
function activation(fused: string, slope: (result: tf.Tensor) => tf.Tensor): Gradient {
  return saving(['result'], (dy, { result }) => ({
    x: () =>
      canFuse(fused) && result.dtype === 'float32'
        ? runKernel(fused, { dy, result })
        : tf.mul(dy, toFloat(slope(result))),
  }));
}

const division: Gradient = saving(['a', 'b'], (dy, { a, b }) => ({
  a: () => sumTo(tf.div(dy, toFloat(b)), a.shape),
  // Divides by `b` twice, because its square could overflow or underflow.
  b: () => tf.neg(tf.div(tf.div(sumTo(tf.mul(dy, toFloat(a)), b.shape), b), b)),
}));

export const ELEMENTWISE: Gradients = {
  // The stock ones fail when an input is broadcast.
  Maximum: binary(when(tf.greaterEqual), when(tf.less)),
  Minimum: binary(when(tf.lessEqual), when(tf.greater)),
  SquaredDifference: binary(
    (dy, a, b) => tf.mul(dy, tf.mul(tf.sub(a, b), 2)),
    (dy, a, b) => tf.mul(dy, tf.mul(tf.sub(b, a), 2)),
  ),

  // The stock ones fail when broadcasting only adds axes of length 1 to an input.
  Multiply: binary(
    (dy, _, b) => tf.mul(dy, toFloat(b)),
    (dy, a) => tf.mul(dy, toFloat(a)),
  ),
  RealDiv: division,
  Mod: binary(
    (dy) => dy,
    (dy, a, b) => tf.neg(tf.mul(dy, tf.floor(tf.div(toFloat(a), b)))),
  ),

  // The division inside `divNoNan`. Where `b` is 0, so is `dy`, and any other divisor will do.
  DivNoNan: saving(division.saves, (dy, { a, b }, attrs) =>
    division.pullBack(dy, { a, b: tf.add(toFloat(b), toFloat(tf.equal(b, 0))) }, attrs),
  ),

  // The stock one is the gradient of a plain division, but a floor has the slope 0.
  FloorDiv: binary(tf.zerosLike, tf.zerosLike),

  // The stock one gives NaN for 0 to the power of 0. Differentiating a polynomial often enough
  // always leads to the power of 0.
  Pow: saving(['a', 'b', 'result'], (dy, { a, b, result }) => ({
    a() {
      const exponent = tf.sub(toFloat(b), toFloat(tf.notEqual(b, 0)));
      return sumTo(tf.mul(dy, tf.mul(toFloat(b), tf.pow(a, exponent))), a.shape);
    },
    b() {
      const positive = tf.where(tf.greater(a, 0), toFloat(a), tf.fill(a.shape, 1));
      return sumTo(tf.mul(dy, tf.mul(result, tf.log(positive))), b.shape);
    },
  })),

  // The stock one multiplies by 0, so an infinite slope on the side that was not taken gives NaN.
  Select: saving(['condition'], (dy, { condition }) => ({
    t: () => tf.where(condition, dy, tf.zerosLike(dy)),
    e: () => tf.where(condition, tf.zerosLike(dy), dy),
  })),

  // For speed. Saving the result and not the input also lets a program overwrite the input.
  Relu: saving(['result'], (dy, { result }) => ({ x: () => tf.mul(dy, toFloat(tf.step(result))) })),
  Tanh: activation(FusedKernel.tanhGradient, (y) => tf.sub(1, tf.square(y))),
  Sigmoid: activation(FusedKernel.sigmoidGradient, (y) => tf.mul(y, tf.sub(1, y))),
  ClipByValue: saving(['x', 'result'], (dy, { x, result }) => ({
    x: () => tf.where(tf.equal(x, result), dy, tf.zerosLike(dy)),
  })),
  [FusedKernel.boundedRelu]: saving(['x'], (dy, { x }, { max }: { max: number }) => ({
    x: () => tf.where(tf.equal(x, tf.clipByValue(x, LEAST_POSITIVE, max)), dy, tf.zerosLike(dy)),
  })),
  // For speed: after a mean, `dy` is a broadcast of a small tensor, so doubling it costs less than
  // doubling `x`.
  Square: saving(['x'], (dy, { x }) => ({ x: () => tf.mul(tf.mul(dy, 2), toFloat(x)) })),

  // The stock one takes `exp` of large inputs too, which makes the second derivative NaN.
  Selu: saving(['result'], (dy, { result }) => ({
    x() {
      const { SELU_SCALE, SELU_SCALEALPHA } = tf.backend_util;
      const linear = tf.fill(result.shape, SELU_SCALE);
      return tf.mul(dy, tf.where(tf.greater(result, 0), linear, tf.add(result, SELU_SCALEALPHA)));
    },
  })),

  // TensorFlow.js has no gradient for this kernel, so its `elu` has no second derivative.
  EluGrad: saving(['dy', 'y'], (ddx, { dy, y }) => ({
    dy: () => runKernel('EluGrad', { dy: ddx, y }),
    y: () => tf.mul(tf.mul(ddx, dy), toFloat(tf.less(y, 0))),
  })),
};
