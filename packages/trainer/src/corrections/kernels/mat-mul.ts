import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../shapes.js';
import type { Call } from './kernel.js';

/** With fewer multiplications than this for each matrix, splitting costs more than it saves. */
const MIN_WORK = 2 ** 14;

/**
 * Splits a batched or transposed product into products of two single, untransposed matrices. Only
 * those are fast on WASM.
 */
export function bySingleMatrices({ inputs: { a, b }, attrs }: Call): tf.Tensor | undefined {
  const { transposeA, transposeB } = attrs as tf.BatchMatMulAttrs;
  const [batchA, batchB] = [a, b].map(({ shape }) => shape.slice(0, -2));
  const [countA, countB] = [batchA, batchB].map(sizeOf);
  const [left, right] = [a, b].map(({ shape }) => shape.slice(-2));
  const [rows, inner] = transposeA ? left.toReversed() : left;
  const [innerOfB, columns] = transposeB ? right.toReversed() : right;
  const isQuick = countA === 1 && countB === 1 && !transposeA && !transposeB;
  const fits = inner === innerOfB && (countB === 1 || `${batchA}` === `${batchB}`) && a.size > 0;
  if (isQuick || !fits || rows * inner * columns < MIN_WORK) return undefined;

  const untransposed = (x: tf.Tensor, isTransposed: boolean): tf.Tensor => {
    const matrices = tf.reshape(x, [-1, ...x.shape.slice(-2)]);
    return isTransposed ? tf.transpose(matrices, [0, 2, 1]) : matrices;
  };
  return tf.tidy(() => {
    const lefts = tf.unstack(tf.reshape(untransposed(a, transposeA), [countB, -1, inner]));
    const rights = tf.unstack(untransposed(b, transposeB));
    const products = tf.concat(lefts.map((each, index) => tf.matMul(each, rights[index])));
    const batch = tf.backend_util.assertAndGetBroadcastShape(batchA, batchB);
    return tf.reshape(products, [...batch, rows, columns]);
  });
}
