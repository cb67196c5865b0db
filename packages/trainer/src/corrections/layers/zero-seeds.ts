import type * as tf from '@tensorflow/tfjs';
import { type MethodChange, withFields } from './method-changes.js';

export const ZERO_SEEDS: MethodChange[] = [
  {
    classes: ['RandomNormal', 'TruncatedNormal', 'VarianceScaling', 'Orthogonal'],
    method: 'apply',
    reason: 'A draw from a normal distribution ignores a seed of 0',
    run(stock, initializer: { seed?: number }, shape: tf.Shape, dtype?: tf.DataType) {
      // The generators turn every seed into text, so '0' is the same seed, but it is not falsy.
      const seeded = initializer.seed === 0 ? withFields(initializer, { seed: '0' }) : initializer;
      return stock(seeded, shape, dtype);
    },
  },
];
