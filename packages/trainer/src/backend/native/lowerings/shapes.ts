// The kernels that only rearrange elements.
import * as tf from '@tensorflow/tfjs';
import { selectionOf } from '../../../corrections/strided-slice.js';
import { axesOf, expandDims } from '../../axes.js';
import type { Attrs } from '../graph/builder.js';
import { Operand } from '../graph/operand.js';
import { assertSupported, type Lowerings } from './lowering.js';

const { backend_util: util, slice_util: slices } = tf;

const INT32_INDEX: Attrs = { Index: { type: 'int32' } };

function reverse(x: Operand, axes: number[]): Operand {
  assertSupported(new Set(axes).size === axes.length);
  return axes.length === 0 ? x : x.apply('ReverseV2', [x.builder.integers(axes)], x.shape);
}

function concatenate(given: Operand[], axis: number): Operand {
  const shapes = given.map(({ shape }) => shape);
  util.assertParamsConsistent(shapes, axis);
  assertSupported(given.every(({ dtype }) => dtype === given[0].dtype));
  const shape = util.computeOutShape(shapes, axis);
  const [first, ...rest] = given.filter(({ size }) => size > 0);
  if (rest.length === 0) return first ?? given[0].like(0, shape);
  const others = [...rest.map(({ output }) => output), first.builder.integers(axis)];
  return first.apply('ConcatV2', others, shape, { N: rest.length + 1, T: { type: first.dtype } });
}

function split(x: Operand, axis: number, lengths: number[]): Operand[] {
  const { builder, dtype } = x;
  assertSupported(lengths.reduce((total, length) => total + length) === x.shape[axis]);
  if (lengths.length === 1) return [x];
  const inputs = [x.output, builder.integers(lengths), builder.integers(axis)];
  const types = lengths.map((length) => ({ shape: x.shape.with(axis, length), dtype }));
  return builder
    .multiOp('SplitV', inputs, types, { num_split: lengths.length, Tlen: { type: 'int32' } })
    .map((output) => new Operand(builder, output));
}

function paddedShape({ shape }: Operand, paddings: [number, number][]): number[] {
  assertSupported(
    paddings.length === shape.length && paddings.flat().every((padding) => padding >= 0),
  );
  return shape.map((size, axis) => paddings[axis][0] + size + paddings[axis][1]);
}

export const SHAPES: Lowerings = {
  Reshape: ({ x }, { shape }: tf.ReshapeAttrs) =>
    x.reshape(tf.util.inferFromImplicitShape(shape, x.size)),
  ExpandDims: ({ input }, { dim }: tf.ExpandDimsAttrs) => expandDims(input, dim),
  BroadcastTo: ({ x }, { shape }: tf.BroadCastToAttrs) => x.broadcastTo(shape),
  Tile({ x }, { reps }: tf.TileAttrs, builder) {
    const shape = x.shape.map((size, axis) => size * reps[axis]);
    const isBroadcast = x.shape.every((size, axis) => size === 1 || reps[axis] === 1);
    return isBroadcast ? x.broadcastTo(shape) : x.apply('Tile', [builder.integers(reps)], shape);
  },
  Transpose({ x }, { perm }: tf.TransposeAttrs, builder) {
    assertSupported(new Set(perm).size === x.rank);
    const shape = perm.map((axis) => x.shape[axis]);
    const moved = perm.filter((axis) => x.shape[axis] !== 1);
    const keepsOrder = moved.every((axis, index) => index === 0 || axis > moved[index - 1]);
    return keepsOrder ? x.reshape(shape) : x.apply('Transpose', [builder.integers(perm)], shape);
  },
  Reverse: ({ x }, { dims }: tf.ReverseAttrs) => reverse(x, axesOf(x, dims)),
  FlipLeftRight: ({ image }) => reverse(image, [2]),

  Concat(inputs, { axis }: tf.ConcatAttrs) {
    const parts = Object.values(inputs);
    return concatenate(parts, axesOf(parts[0], axis)[0]);
  },
  Pack(inputs, { axis }: tf.PackAttrs) {
    const [first, ...rest] = Object.values(inputs);
    const expanded = expandDims(first, axis);
    if (rest.length === 0) return expanded;
    assertSupported(
      rest.every((each) => each.dtype === first.dtype && `${each.shape}` === `${first.shape}`),
    );
    const others = rest.map(({ output }) => output);
    const count = rest.length + 1;
    return first.apply('Pack', others, expanded.shape.with(axis, count), {
      N: count,
      T: { type: first.dtype },
      axis,
    });
  },
  SplitV({ x }, { numOrSizeSplits, axis }: tf.SplitVAttrs) {
    const [along] = axesOf(x, axis);
    return split(x, along, util.prepareSplitSize(x as never, numOrSizeSplits, along));
  },
  Unpack({ value }, { axis }: tf.UnpackAttrs, builder) {
    const [along] = axesOf(value, axis);
    const num = value.shape[along];
    assertSupported(num > 0);
    const types = new Array(num).fill({
      shape: value.shape.toSpliced(along, 1),
      dtype: value.dtype,
    });
    return builder
      .multiOp('Unpack', [value.output], types, { num, axis: along })
      .map((output) => new Operand(builder, output));
  },

  Slice({ x }, attrs: tf.SliceAttrs, builder) {
    const [begin, size] = slices.parseSliceParams(x as never, attrs.begin, attrs.size);
    slices.assertParamsValid(x as never, begin, size);
    assertSupported(begin.every((start) => Number.isInteger(start) && start >= 0));
    if (tf.util.arraysEqual(size, x.shape)) return x;
    return x.apply('Slice', [builder.integers(begin), builder.integers(size)], size, INT32_INDEX);
  },
  StridedSlice({ x }, attrs: tf.StridedSliceAttrs, builder) {
    const { lowest, steps, counts, backwards, resultShape } = selectionOf(x.shape, attrs);
    if (resultShape.includes(0)) return x.like(0, resultShape);
    const ends = lowest.map((start, axis) => start + counts[axis] * steps[axis]);
    const bounds = [lowest, ends, steps].map((each) => builder.integers(each));
    const forwards = x.apply('StridedSlice', bounds, counts, INT32_INDEX);
    return reverse(forwards, backwards).reshape(resultShape);
  },

  PadV2({ x }, { paddings, constantValue }: tf.PadV2Attrs, builder) {
    const shape = paddedShape(x, paddings);
    if (tf.util.arraysEqual(shape, x.shape)) return x;
    assertSupported(x.rank <= 6);
    return x.apply('PadV2', [builder.integers(paddings), x.like(constantValue).output], shape);
  },
  MirrorPad({ x }, { paddings, mode }: tf.MirrorPadAttrs, builder) {
    assertSupported(x.rank <= 5 && x.dtype !== 'bool');
    const attrs = { mode: mode.toUpperCase() };
    return x.apply('MirrorPad', [builder.integers(paddings)], paddedShape(x, paddings), attrs);
  },
  DepthToSpace({ x }, { blockSize, dataFormat }: tf.DepthToSpaceAttrs) {
    assertSupported(dataFormat === 'NHWC');
    const [batch, height, width, depth] = x.shape;
    const shape = [batch, height * blockSize, width * blockSize, depth / blockSize ** 2];
    return x.apply('DepthToSpace', [], shape, { block_size: blockSize });
  },
};
