import * as tf from '@tensorflow/tfjs';
import { type Operand, promote } from '../hlo/operand.js';
import { elementTypeOf, isFloat } from '../hlo/types.js';
import { type Lower, type Lowerings, withPrecision } from './lowering.js';

const { SELU_SCALE, SELU_SCALEALPHA } = tf.backend_util;

/** The activations that a convolution or a matrix product can have built in. */
export function activate(
  x: Operand,
  activation: tf.backend_util.Activation | undefined,
  slope: Operand | number,
): Operand {
  switch (activation) {
    case 'relu':
      return x.max(0);
    case 'relu6':
      return x.max(0).min(6);
    case 'elu':
      return x.where(x.compare('GT', 0), x.unary('exponential_minus_one'));
    case 'prelu':
    case 'leakyrelu':
      return x.mul(slope).where(x.compare('LT', 0), x);
    case 'sigmoid':
      return x.unary('logistic');
    case 'linear':
    case undefined:
      return x;
    default:
      throw new Error(`The fused activation ${activation} is not supported`);
  }
}

/** Integers become floats. */
export function toFloat(x: Operand): Operand {
  return isFloat(x.type) ? x : x.cast('f32');
}

/** Booleans become integers, since StableHLO would add them as a logical or. */
export function toNumber(x: Operand): Operand {
  return x.type === 'i1' ? x.cast('i32') : x;
}

export function isNan(x: Operand): Operand {
  return x.compare('NE', x);
}

const floatOp =
  (name: string): Lower =>
  ({ x }) =>
    toFloat(x).unary(name);
const rounding =
  (name: string): Lower =>
  ({ x }) =>
    isFloat(x.type) ? x.unary(name) : x;
const arithmetic =
  (name: string): Lower =>
  ({ a, b }) =>
    toNumber(a).binary(name, toNumber(b));
const comparison =
  (direction: Parameters<Operand['compare']>[0]): Lower =>
  ({ a, b }) =>
    a.compare(direction, b);

/** The remainder that has the sign of the divisor. */
function modulo(a: Operand, b: Operand): Operand {
  const remainder = a.binary('remainder', b);
  const signsDiffer = remainder.compare('LT', 0).compare('NE', b.compare('LT', 0));
  return remainder.add(b).where(signsDiffer.binary('and', remainder.compare('NE', 0)), remainder);
}

export const ELEMENTWISE: Lowerings = {
  ...withPrecision('rounded', {
    Abs: ({ x }) => toNumber(x).unary('abs'),
    Neg: ({ x }) => toNumber(x).unary('negate'),
    Sign: ({ x }) => toNumber(x).unary('sign'),
    Square: ({ x }) => toNumber(x).mul(x),
    Ceil: rounding('ceil'),
    Floor: rounding('floor'),
    Round: rounding('round_nearest_even'),
    Sqrt: floatOp('sqrt'),
    Sin: floatOp('sine'),
    Cos: floatOp('cosine'),
    Tan: floatOp('chlo.tan'),
    Tanh: floatOp('tanh'),
    Atan: floatOp('chlo.atan'),
    Asinh: floatOp('chlo.asinh'),
    Erf: floatOp('chlo.erf'),
    IsNan: ({ x }) => isNan(x),
    IsInf: ({ x }) => toFloat(x).unary('abs').compare('EQ', Infinity),
    IsFinite: ({ x }) => toFloat(x).unary('abs').compare('LT', Infinity),

    Relu: ({ x }) => activate(toNumber(x), 'relu', 0),
    Relu6: ({ x }) => activate(toNumber(x), 'relu6', 0),
    Elu: ({ x }) => activate(toFloat(x), 'elu', 0),
    EluGrad: ({ dy, y }) => dy.where(y.compare('GE', 0), dy.mul(y.add(1))),
    LeakyRelu: ({ x }, { alpha }: tf.LeakyReluAttrs) => activate(toFloat(x), 'leakyrelu', alpha),
    Prelu: ({ x, alpha }) => activate(toFloat(x), 'prelu', alpha),
    Selu({ x }) {
      const float = toFloat(x);
      const below = float.unary('exponential_minus_one').mul(SELU_SCALEALPHA);
      return float.mul(SELU_SCALE).where(float.compare('GE', 0), below);
    },
    Softplus({ x }) {
      const float = toFloat(x);
      const excess = float.unary('abs').unary('negate').unary('exponential').unary('log_plus_one');
      return float.max(0).add(excess);
    },
    Step({ x }, { alpha = 0 }: tf.StepAttrs) {
      const number = toNumber(x);
      return number.where(isNan(number), number.like(1).where(number.compare('GT', 0), alpha));
    },

    Add: arithmetic('add'),
    Sub: arithmetic('subtract'),
    Multiply: arithmetic('multiply'),
    AddN: (terms) => Object.values(terms).reduce((sum, term) => toNumber(sum).add(term)),
    RealDiv: ({ a, b }) => toFloat(a).div(b),
    Mod: ({ a, b }) => modulo(toNumber(a), toNumber(b)),
    FloorDiv({ a, b }) {
      const [dividend, divisor] = promote([toNumber(a), toNumber(b)]);
      return isFloat(dividend.type)
        ? dividend.div(divisor).unary('floor')
        : dividend.sub(modulo(dividend, divisor)).div(divisor);
    },
    Atan2: ({ a, b }) => toFloat(a).binary('atan2', b),
    SquaredDifference({ a, b }) {
      const difference = toNumber(a).sub(b);
      return difference.mul(difference);
    },

    Equal: comparison('EQ'),
    NotEqual: comparison('NE'),
    Greater: comparison('GT'),
    GreaterEqual: comparison('GE'),
    Less: comparison('LT'),
    LessEqual: comparison('LE'),
    LogicalAnd: ({ a, b }) => a.binary('and', b),
    LogicalOr: ({ a, b }) => a.binary('or', b),
    LogicalNot: ({ x }) => x.unary('not'),
    BitwiseAnd: ({ a, b }) => a.binary('and', b),
    Select: ({ condition, t, e }) => t.where(condition, e),
    Cast: ({ x }, { dtype }: tf.CastAttrs) => x.cast(elementTypeOf(dtype)),
  }),

  // A small error in the input of these makes a large one in the result, or in a loss made of them.
  ...withPrecision('full', {
    Exp: floatOp('exponential'),
    Expm1: floatOp('exponential_minus_one'),
    Log: floatOp('log'),
    Log1p: floatOp('log_plus_one'),
    Rsqrt: floatOp('rsqrt'),
    Reciprocal: ({ x }) => toFloat(x).like(1).div(x),
    Pow: arithmetic('power'),
    Asin: floatOp('chlo.asin'),
    Acos: floatOp('chlo.acos'),
    Sinh: floatOp('chlo.sinh'),
    Cosh: floatOp('chlo.cosh'),
    Acosh: floatOp('chlo.acosh'),
    Atanh: floatOp('chlo.atanh'),

    // Losses keep probabilities just below 1 with these, and bfloat16 would round that up to 1.
    Sigmoid: floatOp('logistic'),
    Maximum: arithmetic('maximum'),
    Minimum: arithmetic('minimum'),
    ClipByValue({ x }, { clipValueMin, clipValueMax }: tf.ClipByValueAttrs) {
      const limit = isFloat(x.type) ? Infinity : 2 ** 31 - 1;
      return toNumber(x).max(Math.max(clipValueMin, -limit)).min(Math.min(clipValueMax, limit));
    },
  }),
};
