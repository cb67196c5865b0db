// Matrix products.
import * as tf from '@tensorflow/tfjs';
import { type Contraction, contractAll, type Term } from '../../../corrections/einsum-plan.js';
import { type Operand, promote } from '../hlo/operand.js';
import { range } from '../hlo/types.js';
import { activate, toNumber } from './elementwise.js';
import { type Inputs, type Lowerings, withPrecision } from './lowering.js';

/** The attributes of a fused kernel that say what follows its product. */
export interface FusedAttrs {
  activation?: tf.backend_util.Activation;
  leakyreluAlpha?: number;
}

/** Adds the bias and applies the activation of a fused kernel. */
export function finishFused(product: Operand, inputs: Inputs, attrs: FusedAttrs): Operand {
  const { bias, preluActivationWeights } = inputs;
  const slope =
    attrs.activation === 'prelu' ? preluActivationWeights : (attrs.leakyreluAlpha ?? 0.2);
  return activate(bias ? product.add(bias) : product, attrs.activation, slope);
}

/** The attribute that keeps a product of float32 from using TensorFloat-32, if that is wanted. */
export function precisionAttributes({ builder, type }: Operand): string[] {
  const highest = '#stablehlo<precision HIGHEST>';
  return builder.tf32 || type !== 'f32' ? [] : [`precision_config = [${highest}, ${highest}]`];
}

/** For each of the two operands, some of its axes. */
type AxisPairs = [left: number[], right: number[]];

/** The result's axes are the batch axes, then the left operand's others, then the right one's. */
function dot(operands: Operand[], batch: AxisPairs, contracted: AxisPairs): Operand {
  const [left, right] = promote(operands.map(toNumber));
  const free = [left, right].flatMap(({ shape }, side) =>
    shape.filter((_, axis) => !batch[side].includes(axis) && !contracted[side].includes(axis)),
  );
  const shape = [...batch[0].map((axis) => left.shape[axis]), ...free];
  const numbers = [
    `lhs_batching_dimensions = [${batch[0]}]`,
    `rhs_batching_dimensions = [${batch[1]}]`,
    `lhs_contracting_dimensions = [${contracted[0]}]`,
    `rhs_contracting_dimensions = [${contracted[1]}]`,
  ];
  const attributes = [
    `dot_dimension_numbers = #stablehlo.dot<${numbers}>`,
    ...precisionAttributes(left),
  ];
  const result = { shape, type: left.type };
  return left.builder.op('dot_general', [left, right], result, { attributes: attributes.join() });
}

function matMul({ a, b }: Inputs, { transposeA, transposeB }: tf.BatchMatMulAttrs): Operand {
  const [innerA, innerB] = [transposeA ? 0 : 1, transposeB ? 1 : 0];
  const [matrixA, matrixB] = [a.shape.slice(-2), b.shape.slice(-2)];
  if (a.rank < 2 || b.rank < 2 || matrixA[innerA] !== matrixB[innerB]) {
    throw new Error(
      `Error in matMul: the inner shapes of [${a.shape}] and [${b.shape}] must match, with ` +
        `transposeA=${transposeA} and transposeB=${transposeB}`,
    );
  }
  const outer = tf.backend_util.assertAndGetBroadcastShape(
    a.shape.slice(0, -2),
    b.shape.slice(0, -2),
  );
  const shape = [...outer, matrixA[1 - innerA], matrixB[1 - innerB]];
  // If `b` is the same matrix for the whole batch, one large product does all of it.
  if (b.size === matrixB[0] * matrixB[1]) {
    const left = a.size === matrixA[0] * matrixA[1] ? a.reshape(matrixA) : a;
    return dot([left, b.reshape(matrixB)], [[], []], [[left.rank - 2 + innerA], [innerB]]).reshape(
      shape,
    );
  }
  const batch = range(0, outer.length);
  const operands = [a.broadcastTo([...outer, ...matrixA]), b.broadcastTo([...outer, ...matrixB])];
  return dot(operands, [batch, batch], [[outer.length + innerA], [outer.length + innerB]]);
}

/** Sums a term over the labels that are not needed. */
function keepOnly({ x, labels }: Term<Operand>, needed: string[]): Term<Operand> {
  const spare = range(0, labels.length).filter((axis) => !needed.includes(labels[axis]));
  return { x: x.reduce('add', spare), labels: labels.filter((label) => needed.includes(label)) };
}

function multiply(a: Term<Operand>, b: Term<Operand>, contraction: Contraction): Operand {
  const { batch, summed, rows, columns, sizesOf } = contraction;
  const pair = [a, b].map((term) => keepOnly(term, [...batch, ...summed, ...rows, ...columns]));
  const axesOf = (some: string[]): AxisPairs =>
    pair.map(({ labels }) => some.map((label) => labels.indexOf(label))) as AxisPairs;
  const operands = pair.map(({ x, labels }) => x.broadcastTo(sizesOf(labels)));
  return dot(operands, axesOf(batch), axesOf(summed));
}

function einsum(inputs: Inputs, { equation }: tf.EinsumAttrs): Operand {
  const [product, output] = contractAll(equation, Object.values(inputs), multiply);
  const { x, labels } = keepOnly(product, output);
  return x.transpose(output.map((label) => labels.indexOf(label)));
}

export const PRODUCTS: Lowerings = withPrecision('half', {
  BatchMatMul: matMul,
  _FusedMatMul: (inputs, attrs: tf._FusedMatMulAttrs) =>
    finishFused(matMul(inputs, attrs), inputs, attrs),
  Einsum: einsum,
});
