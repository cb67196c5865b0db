// Matrix products.
import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../../../corrections/shapes.js';
import { add } from '../graph/arithmetic.js';
import type { Operand } from '../graph/operand.js';
import { activate } from './elementwise.js';
import { assertSupported, float, type Inputs, type Lowerings } from './lowering.js';

/** Adds the bias and applies the activation of a fused kernel. */
export function finishFused(
  product: Operand,
  { bias, preluActivationWeights }: Inputs,
  attrs: Partial<tf._FusedMatMulAttrs>,
): Operand {
  return activate(bias ? add(product, bias) : product, attrs, preluActivationWeights);
}

function matMul({ a, b }: Inputs, attrs: tf.BatchMatMulAttrs): Operand {
  const [transposeA, transposeB] = [attrs.transposeA, attrs.transposeB].map(Boolean);
  const [left, right] = [a, b].map((each) => float(each).shape.slice(-2));
  const [rows, inner] = transposeA ? left.toReversed() : left;
  const [innerOfB, columns] = transposeB ? right.toReversed() : right;
  assertSupported(a.rank >= 2 && b.rank >= 2 && inner === innerOfB);
  const [batchA, batchB] = [a, b].map(({ shape }) => shape.slice(0, -2));
  const batch = tf.backend_util.assertAndGetBroadcastShape(batchA, batchB);
  const shape = [...batch, rows, columns];
  if (a.size === 0 || b.size === 0) return a.like(0, shape);

  // `graph/small-products.ts` says why this is not `MatMul`.
  const flags = { adj_x: transposeA, adj_y: transposeB };
  const count = sizeOf(batch);
  if (sizeOf(batchB) > 1 || (count > 1 && transposeA))
    return a.apply('BatchMatMulV2', [b.output], shape, flags);
  // If `b` is the same matrix for the whole batch, the rows of `a` are stacked into one product.
  return a
    .reshape([count * left[0], left[1]])
    .apply('BatchMatMulV2', [b.reshape(right).output], [count * rows, columns], flags)
    .reshape(shape);
}

export const PRODUCTS: Lowerings = {
  BatchMatMul: matMul,
  _FusedMatMul: (inputs, attrs: tf._FusedMatMulAttrs) =>
    finishFused(matMul(inputs, attrs), inputs, attrs),
};
