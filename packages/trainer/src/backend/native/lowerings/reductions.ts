import * as tf from '@tensorflow/tfjs';
import { FusedKernel } from '../../../corrections/fused-kernels.js';
import { sizeOf } from '../../../corrections/shapes.js';
import { axesOf, type ReduceAttrs } from '../../axes.js';
import { add, cast, div, sub } from '../graph/arithmetic.js';
import { elementwise, Operand } from '../graph/operand.js';
import { ONE_DNN } from '../one-dnn.js';
import { assertSupported, float, forEachOp, type Lowerings, numeric } from './lowering.js';

/** For fewer elements than this, oneDNN takes longer to start than it saves. */
const MIN_FOR_ONE_DNN = 8192;

function reduce(op: string, x: Operand, attrs: ReduceAttrs): Operand {
  const axes = axesOf(x, attrs.axis ?? attrs.reductionIndices);
  assertSupported(new Set(axes).size === axes.length);
  const kept = x.shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
  const shape = attrs.keepDims ? kept : kept.filter((_, axis) => !axes.includes(axis));
  if (tf.util.arraysEqual(kept, x.shape)) return x.reshape(shape);
  if (op === 'Sum' && x.uniform === 0) return x.like(0, shape);
  return x.apply(op, [x.builder.integers(axes)], shape, { keep_dims: Boolean(attrs.keepDims) });
}

const alongRows = (op: string, x: Operand): Operand => reduce(op, x, { axis: -1, keepDims: true });

/**
 * Avoids the op `Softmax`. A session would swap it for oneDNN's, and then differ from running op by
 * op.
 */
function softmax(logits: Operand): Operand {
  const { builder, size, shape, rank } = float(logits);
  const rows = logits.reshape([sizeOf(shape.slice(0, -1)), shape[rank - 1]]);
  const exponentials =
    builder.hasOneDnn && size >= MIN_FOR_ONE_DNN
      ? rows.apply('_MklSoftmax', [], rows.shape, ONE_DNN)
      : elementwise('Exp', [sub(rows, alongRows('Max', rows))]);
  // oneDNN's rows already sum to 1, but in a row with a NaN the other elements are 0. Dividing by
  // the sum spreads the NaN along the row.
  return div(exponentials, alongRows('Sum', exponentials)).reshape(shape);
}

export const REDUCTIONS: Lowerings = {
  ...forEachOp(
    'Sum Prod Max Min',
    (op) =>
      ({ x }, attrs) =>
        reduce(op, numeric(x), attrs),
  ),
  ...forEachOp(
    'All Any',
    (op) =>
      ({ x }, attrs) =>
        reduce(op, x, attrs),
  ),
  Mean: ({ x }, attrs) => reduce('Mean', cast(x, 'float32'), attrs),

  ...forEachOp('ArgMax ArgMin', (op) => ({ x }, { axis }: tf.ArgMaxAttrs, builder) => {
    const [along] = axesOf(numeric(x), axis);
    assertSupported(x.shape[along] > 0 && x.rank <= 7);
    const type = { shape: x.shape.toSpliced(along, 1), dtype: 'int32' } as const;
    const inputs = [x.output, builder.integers(along)];
    return new Operand(builder, builder.op(op, inputs, type, { output_type: { type: 'int32' } }));
  }),

  ...forEachOp('Cumsum Cumprod', (op) => ({ x }, attrs: tf.CumsumAttrs, builder) => {
    const { axis, exclusive, reverse } = attrs;
    const along = builder.integers(axesOf(x, axis)[0]);
    return numeric(x).apply(op, [along], x.shape, { exclusive, reverse });
  }),

  Softmax: ({ logits }) => softmax(logits),
  // The largest probability is 1 / sum(exp(logits - max)), so its log is the term that is needed.
  // The gradient needs the softmax anyway, so it is computed only once.
  [FusedKernel.logSoftmax]({ logits }) {
    const maxProbability = alongRows('Max', softmax(logits));
    return add(sub(logits, alongRows('Max', logits)), elementwise('Log', [maxProbability]));
  },

  TopK({ x }, { k, sorted }: tf.TopKAttrs, builder) {
    const shape = x.shape.with(-1, k);
    const types = [numeric(x).dtype, 'int32' as const].map((dtype) => ({ shape, dtype }));
    return builder
      .multiOp('TopKV2', [x.output, builder.integers(k)], types, { sorted })
      .map((output) => new Operand(builder, output));
  },
};
