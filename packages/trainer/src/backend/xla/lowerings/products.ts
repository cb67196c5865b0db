// Matrix products.
import * as tf from '@tensorflow/tfjs';
import { parseEquation } from '../../../corrections/einsum-equation.js';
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

/** An operand of `einsum`, with the letter on each of its axes. */
interface Term {
  operand: Operand;
  letters: string[];
}

/** Sums a term over the letters that are not needed. */
function keepOnly({ operand, letters }: Term, needed: string[]): Term {
  const spare = range(0, letters.length).filter((axis) => !needed.includes(letters[axis]));
  return {
    operand: operand.reduce('add', spare),
    letters: letters.filter((letter) => needed.includes(letter)),
  };
}

function einsum(inputs: Inputs, { equation }: tf.EinsumAttrs): Operand {
  const operands = Object.values(inputs);
  const { inputs: labels, output: result } = parseEquation(
    equation,
    operands.map(({ rank }) => rank),
  );
  const terms = operands.map((operand, index) => ({ operand, letters: labels[index] }));

  const product = terms.reduce((soFar, next, index) => {
    const later = [...result, ...labels.slice(index + 1).flat()];
    const pair = [
      keepOnly(soFar, [...later, ...next.letters]),
      keepOnly(next, [...later, ...soFar.letters]),
    ];
    const shared = pair[0].letters.filter((letter) => pair[1].letters.includes(letter));
    const batch = shared.filter((letter) => later.includes(letter));
    const contracted = shared.filter((letter) => !later.includes(letter));
    const axesOf = (some: string[]): AxisPairs =>
      pair.map(({ letters }) => some.map((letter) => letters.indexOf(letter))) as AxisPairs;
    const free = pair.flatMap(({ letters }) =>
      letters.filter((letter) => !shared.includes(letter)),
    );
    return {
      operand: dot(
        pair.map(({ operand }) => operand),
        axesOf(batch),
        axesOf(contracted),
      ),
      letters: [...batch, ...free],
    };
  });
  const { operand, letters } = keepOnly(product, result);
  return operand.transpose(result.map((letter) => letters.indexOf(letter)));
}

export const PRODUCTS: Lowerings = withPrecision('half', {
  BatchMatMul: matMul,
  _FusedMatMul: (inputs, attrs: tf._FusedMatMulAttrs) =>
    finishFused(matMul(inputs, attrs), inputs, attrs),
  Einsum: einsum,
});
