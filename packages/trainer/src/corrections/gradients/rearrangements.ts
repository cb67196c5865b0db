// Ops that repeat, move or drop elements in a fixed pattern.
import * as tf from '@tensorflow/tfjs';
import { padAxis, sizeOf, sliceAxis, sumTo, unslice } from '../shapes.js';
import { reverseSome, selectionOf } from '../strided-slice.js';
import { type Gradients, saving } from './gradient.js';

export const REARRANGEMENTS: Gradients = {
  // The stock one slices and adds once for each copy: thousands of ops for one layer normalisation.
  Tile: saving(['x'], (dy, { x }, { reps }: tf.TileAttrs) => ({
    x() {
      let sum = dy;
      for (const [axis, copies] of reps.entries()) {
        if (copies === 1) continue;
        const rest = x.shape[axis] * sizeOf(dy.shape.slice(axis + 1));
        sum = tf.sum(tf.reshape(sum, [sizeOf(x.shape.slice(0, axis)), copies, rest]), 1);
      }
      return tf.reshape(sum, x.shape);
    },
  })),
  BroadcastTo: saving(['x'], (dy, { x }) => ({ x: () => sumTo(dy, x.shape) })),

  // The stock one drops the gradient of the padding, which belongs to the elements it mirrors.
  MirrorPad: saving([], (dy, _, { paddings, mode }: tf.MirrorPadAttrs) => ({
    x: () =>
      paddings.reduce((padded, [before, after], axis) => {
        const length = padded.shape[axis] - before - after;
        const edge = mode === 'reflect' ? 1 : 0;
        const folded = (from: number, count: number, to: number): tf.Tensor[] =>
          count === 0
            ? []
            : [
                padAxis(
                  tf.reverse(sliceAxis(padded, axis, from, count), axis),
                  axis,
                  to,
                  length - to - count,
                ),
              ];
        return tf.addN([
          sliceAxis(padded, axis, before, length),
          ...folded(0, before, edge),
          ...folded(before + length, after, length - edge - after),
        ]);
      }, dy),
  })),

  // The stock ones fail when there is only one piece.
  SplitV: saving([], (dy, _, { axis }: tf.SplitVAttrs) => ({
    x: () => tf.concat([dy].flat(), axis),
  })),
  Unpack: saving([], (dy, _, { axis }: tf.UnpackAttrs) => ({
    value: () => tf.stack([dy].flat(), axis),
  })),

  // TensorFlow.js has no gradient for the rest.
  StridedSlice: saving(['x'], (dy, { x }, attrs: tf.StridedSliceAttrs) => ({
    x() {
      const { lowest, steps, counts, backwards } = selectionOf(x.shape, attrs);
      return unslice(reverseSome(tf.reshape(dy, counts), backwards), x.shape, lowest, steps);
    },
  })),

  DepthToSpace: saving(['x'], (dy, { x }, { blockSize, dataFormat }: tf.DepthToSpaceAttrs) => ({
    x() {
      const isFirst = dataFormat === 'NCHW';
      const image = isFirst ? tf.transpose(dy, [0, 2, 3, 1]) : dy;
      const [batch, height, width] = isFirst ? x.shape.toSpliced(1, 1) : x.shape;
      const blocks = tf.reshape(image, [batch * height, blockSize, width, -1]);
      const dx = tf.reshape(tf.transpose(blocks, [0, 2, 1, 3]), [batch, height, width, -1]);
      return isFirst ? tf.transpose(dx, [0, 3, 1, 2]) : dx;
    },
  })),

  FlipLeftRight: saving([], (dy) => ({ image: () => tf.reverse(dy, 2) })),

  Diag: saving(['x'], (dy, { x }) => ({
    x: () =>
      tf.reshape(tf.stridedSlice(tf.reshape(dy, [-1]), [0], [dy.size], [x.size + 1]), x.shape),
  })),
};
