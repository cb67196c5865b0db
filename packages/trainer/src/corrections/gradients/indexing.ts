// Ops that pick or place elements by indices.
import * as tf from '@tensorflow/tfjs';
import { sizeOf, sumTo } from '../shapes.js';
import { type Gradients, saving } from './gradient.js';

/**
 * The gradient of a gather from a tensor of `shape`. Each slice of `dy` is added at the index that
 * it was gathered from.
 */
function gatherGradient(
  dy: tf.Tensor,
  indices: tf.Tensor,
  shape: number[],
  axis: number,
  batchDims: number,
): tf.Tensor {
  const batch = sizeOf(shape.slice(0, batchDims));
  const outer = sizeOf(shape.slice(batchDims, axis));
  const [length, inner] = [shape[axis], sizeOf(shape.slice(axis + 1))];
  const count = indices.size / batch;
  const swapMiddle = (x: tf.Tensor, second: number, third: number): tf.Tensor =>
    outer === 1 ? x : tf.transpose(tf.reshape(x, [batch, second, third, inner]), [0, 2, 1, 3]);

  let rows = indices;
  if (batch > 1)
    rows = tf.add(
      tf.reshape(indices, [batch, count]),
      tf.reshape(tf.range(0, batch * length, length, 'int32'), [batch, 1]),
    );
  const slices = tf.reshape(swapMiddle(dy, outer, count), [indices.size, outer * inner]);
  const sums = tf.unsortedSegmentSum(
    slices,
    tf.reshape<tf.Rank.R1>(rows, [indices.size]),
    batch * length,
  );
  return tf.reshape(swapMiddle(sums, length, outer), shape);
}

export const INDEXING: Gradients = {
  // The stock one is wrong for a negative axis, and for most uses of `batchDims`.
  GatherV2: saving(['x', 'indices'], (dy, { x, indices }, attrs: tf.GatherV2Attrs) => ({
    x() {
      const { axis = 0, batchDims = 0 } = attrs;
      const batchRank = batchDims < 0 ? batchDims + indices.rank : batchDims;
      return gatherGradient(dy, indices, x.shape, axis < 0 ? axis + x.rank : axis, batchRank);
    },
  })),

  // TensorFlow.js has no gradient for the rest.
  TopK: saving(['x', 'secondResult'], (dy, { x, secondResult }) => ({
    x: () => gatherGradient([dy].flat()[0], secondResult, x.shape, x.rank - 1, x.rank - 1),
  })),

  GatherNd: saving(['params', 'indices'], (dy, { params, indices }) => ({
    params() {
      const depth = indices.shape[indices.rank - 1];
      const slices = tf.reshape(dy, [indices.size / depth, ...params.shape.slice(depth)]);
      return tf.scatterND(tf.reshape(indices, [-1, depth]), slices, params.shape);
    },
  })),

  ScatterNd: saving(['indices', 'updates'], (dy, { indices, updates }) => ({
    updates: () => gatherAt(dy, indices, updates.shape),
  })),

  TensorScatterUpdate: saving(['indices', 'updates'], (dy, { indices, updates }) => ({
    tensor: () => tf.tensorScatterUpdate(dy, indices, tf.zerosLike(updates)),
    updates() {
      // When several updates go to one index, only one is kept. Scattering each update's position
      // in the list shows which.
      const depth = indices.rank > 1 ? indices.shape[indices.rank - 1] : 1;
      const places = tf.reshape(indices, [-1, depth]);
      const numbers = tf.range(0, places.shape[0]);
      const kept = tf.tensorScatterUpdate(tf.zeros(dy.shape.slice(0, depth)), places, numbers);
      const stays = tf.cast(tf.equal(tf.gatherND(kept, places), numbers), 'float32');
      const rows = gatherAt(dy, places, [numbers.size, sizeOf(dy.shape.slice(depth))]);
      return tf.reshape(tf.mul(rows, tf.expandDims(stays, 1)), updates.shape);
    },
  })),

  SparseToDense: saving(
    ['sparseIndices', 'sparseValues'],
    (dy, { sparseIndices, sparseValues }) => {
      const given = gatherAt(dy, sparseIndices, [-1]);
      return {
        sparseValues: () => sumTo(given, sparseValues.shape),
        defaultValue: () => tf.sub(tf.sum(dy), tf.sum(given)),
      };
    },
  ),
};

/**
 * `gatherND`, for the indices of a scatter op. There a flat list means positions along the first
 * axis.
 */
function gatherAt(x: tf.Tensor, indices: tf.Tensor, shape: number[]): tf.Tensor {
  return tf.reshape(
    tf.gatherND(x, indices.rank > 1 ? indices : tf.reshape(indices, [-1, 1])),
    shape,
  );
}
