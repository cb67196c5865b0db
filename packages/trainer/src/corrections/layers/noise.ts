import * as tf from '@tensorflow/tfjs';
import {
  type CallOptions,
  firstOf,
  type Inputs,
  type MethodChange,
  withFields,
} from './method-changes.js';

interface Dropout extends tf.layers.Layer {
  rate: number;
  seed?: number | null;
  noiseShape?: tf.Shape;
  /** Added by the corrections: how many masks have been drawn from the seed. */
  draws?: number;
}

/** The value that SELU tends to for very negative inputs. */
const SELU_FLOOR = -tf.backend_util.SELU_SCALEALPHA;

export const NOISE: MethodChange[] = [
  {
    classes: ['Dropout'],
    method: 'call',
    reason: 'With a seed, every step drops the same units',
    run(stock, layer: Dropout, inputs: Inputs, options: CallOptions) {
      if (layer.seed == null || !options.training) return stock(layer, inputs, options);
      const { seed, draws = 0 } = layer;
      layer.draws = draws + 1;
      return stock(withFields(layer, { seed: draws ? `${seed}/${draws}` : seed }), inputs, options);
    },
  },
  {
    classes: ['AlphaDropout'],
    method: 'call',
    reason: 'Dropped units get the wrong sign, so the mean and variance are not kept',
    run(stock, layer: Dropout, inputs: Inputs, options: CallOptions) {
      const { rate, noiseShape } = layer;
      if (!options.training || rate <= 0) return stock(layer, inputs, options);
      const x = firstOf(inputs);
      const shape = noiseShape?.map((size, axis) => size ?? x.shape[axis]) ?? x.shape;
      const scale = 1 / Math.sqrt((1 - rate) * (1 + rate * SELU_FLOOR ** 2));
      return tf.tidy(() => {
        const kept = tf.floor(tf.add(tf.randomUniform(shape), 1 - rate));
        const aboveFloor = tf.mul(tf.sub(x, SELU_FLOOR), kept);
        return tf.mul(tf.add(aboveFloor, SELU_FLOOR * (1 - rate)), scale);
      });
    },
  },
];
