import * as tf from '@tensorflow/tfjs';
import { FusedKernel } from '../../../corrections/fused-kernels.js';
import { sizeOf } from '../../../corrections/shapes.js';
import { add, cast, div, sub } from '../graph/arithmetic.js';
import { elementwise, Operand } from '../graph/operand.js';
import { ONE_DNN } from '../one-dnn.js';
import { axesOf, float, forEachOp, type Lowerings, numeric, only } from './lowering.js';

interface ReduceAttrs {
  axis?: number | number[];
  /** `Max` has this name for `axis`. */
  reductionIndices?: number | number[];
  keepDims?: boolean;
}

/** For fewer elements than this, oneDNN takes longer to start than it saves. */
const MIN_FOR_ONE_DNN = 8192;

function reduce(op: string, x: Operand, attrs: ReduceAttrs): Operand {
  const axes = axesOf(x, attrs.axis ?? attrs.reductionIndices);
  only(new Set(axes).size === axes.length);
  const kept = x.shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
  const shape = attrs.keepDims ? kept : kept.filter((_, axis) => !axes.includes(axis));
  if (tf.util.arraysEqual(kept, x.shape)) return x.reshape(shape);
  if (op === 'Sum' && x.uniform === 0) return x.like(0, shape);
  return x.apply(op, [x.builder.integers(axes)], shape, { keep_dims: Boolean(attrs.keepDims) });
}

const alongRows = (op: string, x: Operand): Operand => reduce(op, x, { axis: -1, keepDims: true });

/** Not the op `Softmax`, for which a session would swap in oneDNN's. */
function softmax(logits: Operand): Operand {
  const { builder, size, shape, rank } = float(logits);
  const rows = logits.reshape([sizeOf(shape.slice(0, -1)), shape[rank - 1]]);
  const exponentials =
    builder.hasOneDnn && size >= MIN_FOR_ONE_DNN
      ? rows.apply('_MklSoftmax', [], rows.shape, ONE_DNN)
      : elementwise('Exp', [sub(rows, alongRows('Max', rows))]);
  // oneDNN's add up to 1 already, but are 0 beside a NaN. Dividing spreads that along the row.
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
    only(x.shape[along] > 0 && x.rank <= 7);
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
  // The largest share is 1 over the sum of the exponentials, and the gradient needs the shares anyway.
  [FusedKernel.logSoftmax]({ logits }) {
    const largestShare = alongRows('Max', softmax(logits));
    return add(sub(logits, alongRows('Max', logits)), elementwise('Log', [largestShare]));
  },

  TopK({ x }, { k, sorted }: tf.TopKAttrs, builder) {
    const shape = x.shape.with(-1, k);
    const types = [numeric(x).dtype, 'int32' as const].map((dtype) => ({ shape, dtype }));
    return builder
      .multiOp('TopKV2', [x.output, builder.integers(k)], types, { sorted })
      .map((output) => new Operand(builder, output));
  },
};
