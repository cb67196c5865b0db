// Gathers and scatters.
import * as tf from '@tensorflow/tfjs';
import { axesOf } from '../../axes.js';
import { concatenate, type Operand } from '../hlo/operand.js';
import { combinerRegion, replaceRegion } from '../hlo/regions.js';
import { arrayText, elementTypeOf, isFloat, range } from '../hlo/types.js';
import { toNumber } from './elementwise.js';
import { type Lowerings, withPrecision } from './lowering.js';

const { sizeFromShape } = tf.util;

/**
 * Gathers slices of `x`. Each row of `points` has an index for each of `axes`, which must be
 * adjacent. In the result, those axes become one, with an entry for each row.
 */
export function gather(x: Operand, axes: number[], points: Operand): Operand {
  const shape = x.shape.toSpliced(axes[0], axes.length, points.shape[0]);
  const numbers = [
    `offset_dims = [${range(0, shape.length).toSpliced(axes[0], 1)}]`,
    `collapsed_slice_dims = [${axes}]`,
    `start_index_map = [${axes}]`,
    'index_vector_dim = 1',
  ];
  const sizes = x.shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
  const attributes = `dimension_numbers = #stablehlo.gather<${numbers}>, slice_sizes = ${arrayText(sizes)}`;
  return x.builder.op('gather', [x, points], { shape, type: x.type }, { attributes });
}

/**
 * The reverse of {@link gather}: adds `slices` into `x`, or overwrites with them. Points that are
 * out of range are skipped.
 */
export function scatter(
  x: Operand,
  axes: number[],
  points: Operand,
  slices: Operand,
  mode: 'add' | 'replace' = 'add',
): Operand {
  const updates = slices
    .cast(x.type)
    .reshape(x.shape.toSpliced(axes[0], axes.length, points.shape[0]));
  const numbers = [
    `update_window_dims = [${range(0, updates.rank).toSpliced(axes[0], 1)}]`,
    `inserted_window_dims = [${axes}]`,
    `scatter_dims_to_operand_dims = [${axes}]`,
    'index_vector_dim = 1',
  ];
  return x.builder.op('scatter', [x, points, updates], x, {
    attributes: `scatter_dimension_numbers = #stablehlo.scatter<${numbers}>`,
    regions: [mode === 'add' ? combinerRegion('add', x.type) : replaceRegion(x.type)],
  });
}

/**
 * Returns NaN for an index out of range. XLA would clamp it, and the wrong value would go
 * unnoticed.
 */
function gatherOrNan(x: Operand, axes: number[], points: Operand): Operand {
  const slices = gather(x, axes, points);
  if (!isFloat(x.type)) return slices;
  const limits = x.builder.constant(
    axes.map((axis) => x.shape[axis]),
    'i32',
    [axes.length],
  );
  const isInside = points.compare('GE', 0).binary('and', points.compare('LT', limits));
  return slices.where(isInside.reduce('and', [1]).broadcastTo(slices.shape, [axes[0]]), NaN);
}

/** Indices whose last axis holds the coordinates of a point, as one row for each point. */
function toPoints(indices: Operand): Operand {
  const depth = indices.rank > 1 ? indices.shape[indices.rank - 1] : 1;
  return indices.reshape([indices.size / depth, depth]);
}

export const INDEXING: Lowerings = {
  ...withPrecision('unchanged', {
    GatherV2({ x, indices }, { axis, batchDims = 0 }: tf.GatherV2Attrs, builder) {
      const [along] = axesOf(x, axis);
      const { batchSize, outerSize, dimSize, sliceSize, outputShape } =
        tf.backend_util.segment_util.collectGatherOpShapeInfo(
          x as never,
          indices as never,
          along,
          batchDims,
        );
      const column = [indices.size, 1];
      if (batchSize === 1)
        return gatherOrNan(x, [along], indices.reshape(column)).reshape(outputShape);

      const rows = [batchSize, indices.size / batchSize];
      const points = concatenate(
        [builder.iota(rows, 0).reshape(column), indices.reshape(column)],
        1,
      );
      const table = x.reshape([batchSize, outerSize, dimSize, sliceSize]).transpose([1, 0, 2, 3]);
      return gatherOrNan(table, [1, 2], points)
        .reshape([outerSize, ...rows, sliceSize])
        .transpose([1, 0, 2, 3])
        .reshape(outputShape);
    },
    GatherNd({ params, indices }) {
      const [shape, count] = tf.backend_util.prepareAndValidate(
        { shape: params.shape, dtype: 'float32' } as never,
        { shape: indices.shape, dtype: 'int32' } as never,
      );
      const depth = indices.shape[indices.rank - 1];
      return gatherOrNan(params, range(0, depth), indices.reshape([count, depth])).reshape(shape);
    },
    TensorScatterUpdate({ tensor, indices, updates }) {
      const points = toPoints(indices);
      return scatter(tensor, range(0, points.shape[1]), points, updates, 'replace');
    },
  }),

  ...withPrecision('full', {
    ScatterNd({ indices, updates }, { shape }: tf.ScatterNdAttrs) {
      const points = toPoints(indices);
      const zeros = toNumber(updates).like(0, shape);
      return scatter(zeros, range(0, points.shape[1]), points, updates).cast(updates.type);
    },
    UnsortedSegmentSum({ x, segmentIds }, { numSegments }: tf.UnsortedSegmentSumAttrs) {
      const leading = x.shape.slice(0, segmentIds.rank);
      if (sizeFromShape(leading) !== segmentIds.size) {
        throw new Error(`The segment ids [${segmentIds.shape}] do not fit the values [${x.shape}]`);
      }
      const zeros = toNumber(x).like(0, [numSegments, ...x.shape.slice(segmentIds.rank)]);
      return scatter(zeros, [0], segmentIds.reshape([segmentIds.size, 1]), x);
    },
    OneHot({ indices }, { depth, dtype, onValue, offValue }: tf.OneHotAttrs, builder) {
      const classes = builder.iota([depth], 0);
      const isOn = indices.reshape([...indices.shape, 1]).compare('EQ', classes);
      return builder.constant(onValue, elementTypeOf(dtype)).where(isOn, offValue);
    },
  }),
};
