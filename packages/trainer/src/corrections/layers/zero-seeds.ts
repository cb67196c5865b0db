import type * as tf from '@tensorflow/tfjs';
import { type MethodChange, withFields } from './method-changes.js';

export const ZERO_SEEDS: MethodChange[] = [
  {
    classes: ['RandomNormal', 'TruncatedNormal', 'VarianceScaling', 'Orthogonal'],
    method: 'apply',
    reason: 'Normal draws take a seed of 0 for none',
    run(stock, initializer: { seed?: number }, shape: tf.Shape, dtype?: tf.DataType) {
      // Every seed is turned into text before it is used.
      const seeded = initializer.seed === 0 ? withFields(initializer, { seed: '0' }) : initializer;
      return stock(seeded, shape, dtype);
    },
  },
];
