import * as tf from '@tensorflow/tfjs';
import { axesOf } from '../../axes.js';
import { binary, select } from '../graph/arithmetic.js';
import { Operand } from '../graph/operand.js';
import { assertSupported, type Lowerings, numeric } from './lowering.js';

const INT32 = { type: 'int32' } as const;

export const INDEXING: Lowerings = {
  // An index out of range would make the op fail, but the tracer checks the indices beforehand.
  GatherV2({ x, indices }, { axis, batchDims = 0 }: tf.GatherV2Attrs, builder) {
    assertSupported(indices.dtype === 'int32' && x.size > 0);
    const [along] = axesOf(x, axis);
    const { outputShape } = tf.backend_util.segment_util.collectGatherOpShapeInfo(
      x as never,
      indices as never,
      along,
      batchDims,
    );
    return x.apply('GatherV2', [indices.output, builder.integers(along)], outputShape, {
      Tparams: { type: x.dtype },
      Tindices: INT32,
      Taxis: INT32,
      batch_dims: batchDims,
    });
  },

  UnsortedSegmentSum({ x, segmentIds }, { numSegments }: tf.UnsortedSegmentSumAttrs, builder) {
    assertSupported(tf.util.arraysEqual(x.shape.slice(0, segmentIds.rank), segmentIds.shape));
    // The tracer cannot always check ids inside a recording, and the op fails on one that is too
    // large. Such an id becomes -1, which the op skips.
    const isInside = binary('Less', segmentIds, numSegments, 'bool');
    const ids = select(isInside, segmentIds, segmentIds.like(-1));
    const shape = [numSegments, ...x.shape.slice(segmentIds.rank)];
    const others = [ids.output, builder.integers(numSegments)];
    return numeric(x).apply('UnsortedSegmentSum', others, shape, { Tindices: INT32 });
  },

  OneHot({ indices }, { depth, dtype, onValue, offValue }: tf.OneHotAttrs, builder) {
    assertSupported(dtype !== 'string' && dtype !== 'complex64');
    const values = [onValue, offValue].map((value) => indices.like(value, [], dtype).output);
    const inputs = [indices.output, builder.integers(depth), ...values];
    const type = { shape: [...indices.shape, depth], dtype };
    const attrs = { T: { type: dtype }, TI: INT32 };
    return new Operand(builder, builder.op('OneHot', inputs, type, attrs));
  },

  Range(_, { start, stop, step, dtype }: tf.RangeAttrs, builder) {
    const count = Math.ceil((stop - start) / step);
    assertSupported([start, step].every(Number.isInteger) && count > 1);
    const numbers = Array.from({ length: count }, (_, index) => start + index * step);
    return new Operand(builder, builder.constant(numbers, { shape: [count], dtype }));
  },
};
