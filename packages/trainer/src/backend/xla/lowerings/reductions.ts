import * as tf from '@tensorflow/tfjs';
import { axesOf, type ReduceAttrs } from '../../axes.js';
import type { Operand } from '../hlo/operand.js';
import type { Combiner } from '../hlo/regions.js';
import type { Padding } from '../hlo/types.js';
import { isNan, toFloat, toNumber } from './elementwise.js';
import { type Lower, type Lowerings, withPrecision } from './lowering.js';

export function softmax(logits: Operand, axis: number): Operand {
  const exponentials = logits.sub(logits.reduce('maximum', [axis], true)).unary('exponential');
  return exponentials.div(exponentials.reduce('add', [axis], true));
}

/** Combines each element with all before it along an axis. */
export function scan(
  x: Operand,
  combiner: Combiner,
  { axis, exclusive, reverse }: tf.CumsumAttrs,
): Operand {
  const length = x.shape[axis];
  const ones = x.shape.map(() => 1);
  // An exclusive scan uses a window of the same length, shifted by one element.
  const padding: Padding[number] = exclusive ? [length, -1] : [length - 1, 0];
  if (reverse) padding.reverse();
  return x.reduceWindow(combiner, {
    sizes: ones.with(axis, length),
    strides: ones,
    padding: x.shape.map((_, index) => (index === axis ? padding : [0, 0])),
  });
}

const reduction =
  (combiner: Combiner, prepare = (x: Operand): Operand => x): Lower =>
  ({ x }, { axis, reductionIndices, keepDims }: ReduceAttrs) =>
    prepare(x).reduce(combiner, axesOf(x, axis ?? reductionIndices), keepDims);

/** The index of the first extreme element, or of the first NaN. */
const extremeIndex =
  (combiner: Combiner): Lower =>
  ({ x }, { axis }: ReduceAttrs, builder) => {
    const axes = axesOf(x, axis);
    const isExtreme = x.compare('EQ', x.reduce(combiner, axes, true)).binary('or', isNan(x));
    return builder
      .iota(x.shape, axes[0])
      .where(isExtreme, x.shape[axes[0]])
      .reduce('minimum', axes);
  };

const cumulative =
  (combiner: Combiner): Lower =>
  ({ x }, attrs: tf.CumsumAttrs) =>
    scan(toNumber(x), combiner, { ...attrs, axis: axesOf(x, attrs.axis)[0] });

export const REDUCTIONS: Lowerings = withPrecision('full', {
  Sum: reduction('add', toNumber),
  Prod: reduction('multiply', toNumber),
  Max: reduction('maximum'),
  Min: reduction('minimum'),
  All: reduction('and'),
  Any: reduction('or'),
  Mean({ x }, { axis, keepDims }: ReduceAttrs) {
    const axes = axesOf(x, axis);
    const count = tf.util.sizeFromShape(axes.map((each) => x.shape[each]));
    return toFloat(x).reduce('add', axes, keepDims).div(count);
  },
  ArgMax: extremeIndex('maximum'),
  ArgMin: extremeIndex('minimum'),
  Cumsum: cumulative('add'),
  Cumprod: cumulative('multiply'),
  Softmax: ({ logits }, { dim }: tf.SoftmaxAttrs) => softmax(logits, axesOf(logits, dim)[0]),
  TopK({ x }, { k }: tf.TopKAttrs, builder) {
    const input = toNumber(x);
    const shape = x.shape.with(-1, k);
    const results = [input.type, 'i32' as const].map((type) => ({ shape, type }));
    const attributes = `k = ${k} : i64`;
    const [values, indices] = builder.multiOp('chlo.top_k', [input], results, { attributes });
    return [values.cast(x.type), indices];
  },
});
