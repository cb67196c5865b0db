import * as tf from '@tensorflow/tfjs';
import type { Weight } from './weights.js';

export type Gradients = Map<Weight, tf.Tensor>;

/** Adds up the gradients of several batches, each weighted by its size. */
export class GradientSum {
  readonly sums: Gradients = new Map();
  /** The batches added, including those that had no samples on this rank. */
  batches = 0;
  samples = 0;

  /** Call it inside `tf.tidy`. */
  add(gradients: Gradients, size: number): void {
    this.batches++;
    this.samples += size;
    if (size === 0) return;
    for (const [weight, gradient] of gradients) {
      const before = this.sums.get(weight);
      const scaled = tf.mul(gradient, size);
      this.sums.set(weight, tf.keep(before ? tf.add(before, scaled) : scaled));
      before?.dispose();
    }
  }

  /** Gives the mean and starts afresh. Call it inside `tf.tidy`. */
  take(): Gradients {
    const means = new Map(
      [...this.sums].map(([weight, sum]) => [weight, tf.div(sum, this.samples)]),
    );
    this.clear();
    return means;
  }

  clear(): void {
    for (const sum of this.sums.values()) sum.dispose();
    this.sums.clear();
    this.batches = 0;
    this.samples = 0;
  }
}
