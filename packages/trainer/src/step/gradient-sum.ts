import * as tf from '@tensorflow/tfjs';
import { reusable, type TensorFunction } from '../trace/reuse/reusable.js';
import type { Weight } from './weights.js';

export type Gradients = Map<Weight, tf.Tensor>;

/** Multiplies the other tensors by the first. */
export const multiplyAll: TensorFunction = reusable(([factor, ...tensors]) =>
  tensors.map((tensor) => tf.mul(tensor, factor)),
);

/** Divides the other tensors by the first. */
const divideAll = reusable(([divisor, ...tensors]) =>
  tensors.map((tensor) => tf.div(tensor, divisor)),
);

/** Adds the second half of the tensors to the first. */
const addPairs = reusable((tensors) => {
  const half = tensors.length / 2;
  return tensors.slice(0, half).map((tensor, index) => tf.add(tensor, tensors[half + index]));
});

/** Adds up the gradients of several batches, each weighted by its size or its own weight. */
export class GradientSum {
  readonly sums: Gradients = new Map();
  /** The batches added, including those that had no samples on this rank. */
  batches = 0;
  /** The sum of their weights. */
  samples = 0;

  /** Call it inside `tf.tidy`. Add the weight to {@link samples} once it has been read. */
  add(gradients: Gradients, size: number, batchWeight: number | tf.Tensor): void {
    this.batches++;
    if (size === 0) return;
    const weights = [...gradients.keys()];
    const factor =
      typeof batchWeight === 'number' ? tf.scalar(batchWeight) : tf.cast(batchWeight, 'float32');
    const scaled = multiplyAll([factor, ...gradients.values()]);
    const summed = [...weights.keys()].filter((index) => this.sums.has(weights[index]));
    const before = summed.map((index) => this.sums.get(weights[index]) as tf.Tensor);
    const totals = addPairs([...before, ...summed.map((index) => scaled[index])]);
    summed.forEach((index, position) => {
      scaled[index] = totals[position];
    });
    weights.forEach((weight, index) => {
      this.sums.set(weight, tf.keep(scaled[index]));
    });
    tf.dispose(before);
  }

  /** Gives the mean and starts afresh. Call it inside `tf.tidy`. */
  take(): Gradients {
    // Where no batch had any weight, the sums are zeros.
    const means = divideAll([tf.scalar(this.samples || 1), ...this.sums.values()]);
    const gradients = new Map([...this.sums.keys()].map((weight, index) => [weight, means[index]]));
    this.clear();
    return gradients;
  }

  clear(): void {
    for (const sum of this.sums.values()) sum.dispose();
    this.sums.clear();
    this.batches = 0;
    this.samples = 0;
  }
}
