import type * as tf from '@tensorflow/tfjs';

/** The gradient of one kernel. It is written from ops, so it serves every backend and has its own. */
export interface Gradient {
  /**
   * The names of the inputs that it needs, followed by `result` or `secondResult` for an output.
   * `'all'` is for a kernel that takes a list.
   */
  readonly saves: string[] | 'all';
  /** Gives a function for the gradient of each input. Only those that are needed are called. */
  pullBack(
    dy: tf.Tensor,
    saved: Record<string, tf.Tensor>,
    attrs: never,
  ): Record<string, () => tf.Tensor>;
}

/** Gradients by the name of their kernel. */
export type Gradients = Record<string, Gradient>;

export function saving(saves: Gradient['saves'], pullBack: Gradient['pullBack']): Gradient {
  return { saves, pullBack };
}
