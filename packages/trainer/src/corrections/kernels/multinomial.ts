import * as tf from '@tensorflow/tfjs';
import seedrandom from 'seedrandom';
import type { Kernel } from './kernel.js';

/**
 * Samples in JavaScript. The native kernel ignores the seed, and the others use the same random
 * numbers for every row.
 */
export const multinomial: Kernel = ({ inputs: { logits }, attrs }) => {
  const { numSamples, seed, normalized } = attrs as tf.MultinomialAttrs;
  const [rows, classes] = logits.shape as [number, number];
  const probabilities = tf.tidy(() => (normalized ? logits : tf.softmax(logits)).dataSync());
  const random = seedrandom.alea(String(seed));
  const samples = new Int32Array(rows * numSamples);
  const cumulative = new Float64Array(classes);
  for (let row = 0; row < rows; row++) {
    let total = 0;
    for (let index = 0; index < classes; index++) {
      total += probabilities[row * classes + index];
      cumulative[index] = total;
    }
    for (let sample = 0; sample < numSamples; sample++)
      samples[row * numSamples + sample] = firstAbove(cumulative, total * random());
  }
  return tf.tensor(samples, [rows, numSamples], 'int32');
};

function firstAbove(sorted: Float64Array, value: number): number {
  let [low, high] = [0, sorted.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] > value) high = middle;
    else low = middle + 1;
  }
  return low;
}
