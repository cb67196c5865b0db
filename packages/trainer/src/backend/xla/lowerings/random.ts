import type * as tf from '@tensorflow/tfjs';
import { DeviceKernel, type Distribution } from '../../device.js';
import { concatenate, type Operand } from '../hlo/operand.js';
import { type Lowerings, withPrecision } from './lowering.js';
import { scan, softmax } from './reductions.js';

/** The share of a normal distribution that lies within two deviations of its mean. */
const WITHIN_TWO_DEVIATIONS = 0.9544997361036416;

/** Floats from 0 up to 1, in steps of 2⁻²³. Threefry gives the same bits on every device. */
function uniform(seed: Operand, shape: number[]): Operand {
  const { builder } = seed;
  const key = seed.bitcast('ui32').cast('ui64').reshape([1]);
  const state = concatenate([key, key.like(0, [1])], 0);
  const count = shape.reduce((product, size) => product * size, 1);
  const [, bits] = builder.multiOp(
    'rng_bit_generator',
    [state],
    [state, { shape: [count], type: 'ui32' }],
    {
      attributes: 'rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>',
    },
  );
  return bits
    .binary('shift_right_logical', 9)
    .cast('f32')
    .mul(2 ** -23)
    .reshape(shape);
}

export const RANDOM: Lowerings = withPrecision('full', {
  [DeviceKernel.random]({ seed }, attrs: { distribution: Distribution; shape: number[] }) {
    const draws = uniform(seed, attrs.shape);
    if (attrs.distribution === 'uniform') return draws;
    // Maps each draw to the middle of its step, strictly inside (−1, 1), where erf⁻¹ is finite.
    const centred = draws.mul(2).sub(1 - 2 ** -23);
    const share = attrs.distribution === 'truncatedNormal' ? WITHIN_TWO_DEVIATIONS : 1;
    return centred.mul(share).unary('chlo.erf_inv').mul(Math.SQRT2);
  },

  [DeviceKernel.multinomial]({ logits, seed }, { numSamples, normalized }: tf.MultinomialAttrs) {
    const [batch, classes] = logits.shape;
    const probabilities = normalized ? logits : softmax(logits, 1);
    const sums = scan(probabilities, 'add', { axis: 1, exclusive: false, reverse: false });
    const edges = sums.reshape([batch, 1, classes]);
    // Rounding can leave the total below 1. Scaling the draws keeps the difference from going to
    // the last class.
    const draws = uniform(seed, [batch, numSamples, 1]).mul(edges.sliceAxis(2, classes - 1, 1));
    return edges
      .compare('LE', draws)
      .cast('i32')
      .reduce('add', [2])
      .min(classes - 1);
  },
});
