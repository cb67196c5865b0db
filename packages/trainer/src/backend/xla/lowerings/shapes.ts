// The kernels that only rearrange elements.
import * as tf from '@tensorflow/tfjs';
import { selectionOf } from '../../../corrections/strided-slice.js';
import { axesOf, expandDims } from '../../axes.js';
import { concatenate, type Operand } from '../hlo/operand.js';
import type { Padding } from '../hlo/types.js';
import { type Lowerings, withPrecision } from './lowering.js';

const { backend_util: util, slice_util: slices } = tf;

function split(x: Operand, axis: number, lengths: number[]): Operand[] {
  let end = 0;
  return lengths.map((length) => {
    end += length;
    return x.sliceAxis(axis, end - length, length);
  });
}

/** Repeats each element along each axis. */
export function repeat(x: Operand, counts: number[]): Operand {
  const shape = x.shape.flatMap((size, axis) => [size, counts[axis]]);
  const axes = x.shape.map((_, axis) => 2 * axis);
  return x.broadcastTo(shape, axes).reshape(x.shape.map((size, axis) => size * counts[axis]));
}

export const SHAPES: Lowerings = withPrecision('unchanged', {
  Reshape: ({ x }, { shape }: tf.ReshapeAttrs) =>
    x.reshape(tf.util.inferFromImplicitShape(shape, x.size)),
  ExpandDims: ({ input }, { dim }: tf.ExpandDimsAttrs) => expandDims(input, dim),
  Transpose: ({ x }, { perm }: tf.TransposeAttrs) => x.transpose(perm),
  Reverse: ({ x }, { dims }: tf.ReverseAttrs) => x.reverse(axesOf(x, dims)),
  FlipLeftRight: ({ image }) => image.reverse([2]),
  BroadcastTo: ({ x }, { shape }: tf.BroadCastToAttrs) => x.broadcastTo(shape),
  Tile({ x }, { reps }: tf.TileAttrs) {
    const copies = x.shape.flatMap((size, axis) => [reps[axis], size]);
    const axes = x.shape.map((_, axis) => 2 * axis + 1);
    return x.broadcastTo(copies, axes).reshape(x.shape.map((size, axis) => size * reps[axis]));
  },

  Concat(inputs, { axis }: tf.ConcatAttrs) {
    const parts = Object.values(inputs);
    return concatenate(parts, axesOf(parts[0], axis)[0]);
  },
  Pack(inputs, { axis }: tf.PackAttrs) {
    const parts = Object.values(inputs).map((part) => expandDims(part, axis));
    return concatenate(parts, axesOf(parts[0], axis)[0]);
  },
  SplitV({ x }, { numOrSizeSplits, axis }: tf.SplitVAttrs) {
    const [along] = axesOf(x, axis);
    return split(x, along, util.prepareSplitSize(x as never, numOrSizeSplits, along));
  },
  Unpack({ value }, { axis }: tf.UnpackAttrs) {
    const [along] = axesOf(value, axis);
    const parts = split(value, along, new Array(value.shape[along]).fill(1));
    return parts.map((part) => part.reshape(value.shape.toSpliced(along, 1)));
  },

  Slice({ x }, attrs: tf.SliceAttrs) {
    const [begin, size] = slices.parseSliceParams(x as never, attrs.begin, attrs.size);
    slices.assertParamsValid(x as never, begin, size);
    return x.slice(begin, size);
  },
  StridedSlice({ x }, attrs: tf.StridedSliceAttrs) {
    const { lowest, steps, counts, backwards, resultShape } = selectionOf(x.shape, attrs);
    if (resultShape.includes(0)) return x.like(0, resultShape);
    return x.slice(lowest, counts, steps).reverse(backwards).reshape(resultShape);
  },

  PadV2({ x }, { paddings, constantValue }: tf.PadV2Attrs) {
    if (paddings.length !== x.rank) {
      throw new Error(
        `pad: expected ${x.rank} paddings, one for each axis, got ${paddings.length}`,
      );
    }
    return x.pad(paddings, constantValue);
  },
  MirrorPad: ({ x }, { paddings, mode }: tf.MirrorPadAttrs) =>
    paddings.reduce((padded, [low, high], axis) => {
      // A reflection leaves out the element at the edge.
      const skip = mode === 'reflect' ? 1 : 0;
      const before = padded.sliceAxis(axis, skip, low).reverse([axis]);
      const after = padded.sliceAxis(axis, x.shape[axis] - skip - high, high).reverse([axis]);
      return concatenate([before, padded, after], axis);
    }, x),

  SpaceToBatchND({ x }, { blockShape, paddings }: tf.SpaceToBatchNDAttrs) {
    const padding = x.shape.map((_, axis) => paddings[axis - 1] ?? [0, 0]) as Padding;
    const padded = x.pad(padding);
    const blocks = tf.util.sizeFromShape(blockShape);
    const split = util.getReshaped(padded.shape, blockShape, blocks, false);
    return padded
      .reshape(split)
      .transpose(util.getPermuted(split.length, blockShape.length, false))
      .reshape(util.getReshapedPermuted(padded.shape, blockShape, blocks, false));
  },
  BatchToSpaceND({ x }, { blockShape, crops }: tf.BatchToSpaceNDAttrs) {
    const blocks = tf.util.sizeFromShape(blockShape);
    const split = util.getReshaped(x.shape, blockShape, blocks);
    const joined = util.getReshapedPermuted(x.shape, blockShape, blocks);
    const size = joined.map(
      (length, axis) => length - (crops[axis - 1]?.reduce((a, b) => a + b) ?? 0),
    );
    const begin = joined.map((_, axis) => crops[axis - 1]?.[0] ?? 0);
    return x
      .reshape(split)
      .transpose(util.getPermuted(split.length, blockShape.length))
      .reshape(joined)
      .slice(begin, size);
  },
  DepthToSpace({ x }, { blockSize, dataFormat }: tf.DepthToSpaceAttrs) {
    const isChannelsLast = dataFormat === 'NHWC';
    const images = isChannelsLast ? x : x.transpose([0, 2, 3, 1]);
    const [batch, height, width, depth] = images.shape;
    const channels = depth / blockSize ** 2;
    const spread = images
      .reshape([batch, height, width, blockSize, blockSize, channels])
      .transpose([0, 1, 3, 2, 4, 5])
      .reshape([batch, height * blockSize, width * blockSize, channels]);
    return isChannelsLast ? spread : spread.transpose([0, 3, 1, 2]);
  },
  Diag({ x }, _, builder) {
    const square = [x.size, x.size];
    const isDiagonal = builder.iota(square, 0).compare('EQ', builder.iota(square, 1));
    return x
      .reshape([x.size])
      .where(isDiagonal, 0)
      .reshape([...x.shape, ...x.shape]);
  },
});
