import type * as tf from '@tensorflow/tfjs';
import { FusedKernel } from '../../../corrections/fused-kernels.js';
import { MAX_LITERAL_EXPONENT } from '../../graph.js';
import { add, binary, cast, clip, mul, select, sub } from '../graph/arithmetic.js';
import { elementwise, type Operand } from '../graph/operand.js';
import {
  assertSupported,
  float,
  forEachOp,
  type Lower,
  type Lowerings,
  numeric,
} from './lowering.js';

/** Multiplying by this takes any positive float32, except a subnormal one, to at least 1. */
const HUGE = 2 ** 126;

const relu = (x: Operand): Operand => elementwise('Relu', [x]);

function leakyRelu(x: Operand, alpha: number): Operand {
  return elementwise('LeakyRelu', [float(x)], 'float32', { alpha: { float: alpha } });
}

function prelu(x: Operand, alpha: Operand): Operand {
  return add(relu(float(x)), mul(binary('Minimum', x, 0), alpha));
}

/** Applies the activation that a convolution or a matrix product has built in. */
export function activate(
  x: Operand,
  { activation = 'linear', leakyreluAlpha = 0.2 }: Partial<tf._FusedMatMulAttrs>,
  slopes: Operand,
): Operand {
  if (activation === 'linear') return x;
  if (activation === 'prelu') return prelu(x, slopes);
  if (activation === 'leakyrelu') return leakyRelu(x, leakyreluAlpha);
  const op = { relu: 'Relu', relu6: 'Relu6', elu: 'Elu', sigmoid: 'Sigmoid' }[activation];
  assertSupported(op);
  return elementwise(op, [x]);
}

/** Adds a binary op that cannot broadcast, so both inputs are materialized first. */
function withoutBroadcast(op: string, first: Operand, second: Operand): Operand {
  return elementwise(op, [float(first).materialize(), float(second).materialize()]);
}

const ofNumbers =
  (op: string): Lower =>
  ({ a, b }) =>
    binary(op, numeric(a), b);
/** For ops that can fail on integers, as division by zero does. Only floats are lowered. */
const ofFloats =
  (op: string): Lower =>
  ({ a, b }) =>
    binary(op, float(a), b);

export const ELEMENTWISE: Lowerings = {
  ...forEachOp(
    `Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Expm1 Floor Log Log1p Reciprocal
     Relu6 Round Rsqrt Selu Sigmoid Sin Sinh Softplus Sqrt Tan Tanh`,
    (op) =>
      ({ x }) =>
        elementwise(op, [float(x)]),
  ),
  ...forEachOp(
    'Abs Neg Relu Sign Square',
    (op) =>
      ({ x }) =>
        elementwise(op, [numeric(x)]),
  ),
  ...forEachOp(
    'IsFinite IsInf IsNan',
    (op) =>
      ({ x }) =>
        elementwise(op, [float(x)], 'bool'),
  ),
  LeakyRelu: ({ x }, { alpha }: tf.LeakyReluAttrs) => leakyRelu(x, alpha),
  Prelu: ({ x, alpha }) => prelu(x, alpha),
  ClipByValue: ({ x }, { clipValueMin, clipValueMax }: tf.ClipByValueAttrs) =>
    clip(float(x), clipValueMin, clipValueMax),
  // Scales and clips, because neither a comparison followed by `SelectV2` nor TensorFlow's own
  // `ReluGrad` is vectorised.
  Step({ x }, { alpha = 0 }: tf.StepAttrs) {
    const isAbove = clip(mul(float(x), HUGE), 0, 1);
    return alpha === 0 ? isAbove : add(isAbove, mul(sub(x.like(1), isAbove), alpha));
  },

  Add: ofNumbers('AddV2'),
  Multiply: ofNumbers('Mul'),
  ...forEachOp('Sub Maximum Minimum SquaredDifference', ofNumbers),
  ...forEachOp('RealDiv FloorDiv Atan2', ofFloats),
  Mod: ofFloats('FloorMod'),
  // A small whole exponent becomes repeated multiplication. `Pow` costs as much as a hundred
  // multiplications.
  Pow({ a, b }) {
    const exponent = b.uniform ?? 0;
    if (!(Number.isInteger(exponent) && exponent >= 1 && exponent <= MAX_LITERAL_EXPONENT))
      return binary('Pow', float(a), b);
    return mul(new Array<Operand>(exponent).fill(a).reduce(mul), a.like(1, b.shape));
  },
  // TensorFlow's `AddN` starts with whichever input it may overwrite, so its rounding varies.
  AddN: (terms) => Object.values(terms).map(numeric).reduce(add),

  ...forEachOp(
    'Greater GreaterEqual Less LessEqual',
    (op) =>
      ({ a, b }) =>
        binary(op, numeric(a), b, 'bool'),
  ),
  ...forEachOp(
    'Equal NotEqual LogicalAnd LogicalOr',
    (op) =>
      ({ a, b }) =>
        binary(op, a, b, 'bool'),
  ),
  LogicalNot: ({ x }) => elementwise('LogicalNot', [x]),
  Select({ condition, t, e }) {
    assertSupported(condition.rank === t.rank);
    return select(condition, t, e);
  },
  Cast({ x }, { dtype }: tf.CastAttrs) {
    assertSupported(dtype !== 'string' && dtype !== 'complex64');
    return cast(x, dtype);
  },

  [FusedKernel.boundedRelu]: ({ x }, { max }: { max: number }) => clip(float(x), 0, max),
  EluGrad: ({ dy, y }) => withoutBroadcast('EluGrad', dy, y),
  [FusedKernel.tanhGradient]: ({ dy, result }) => withoutBroadcast('TanhGrad', result, dy),
  [FusedKernel.sigmoidGradient]: ({ dy, result }) => withoutBroadcast('SigmoidGrad', result, dy),
};
