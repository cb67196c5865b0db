import type * as tf from '@tensorflow/tfjs';

/**
 * The gradient of one kernel. It is built from ops, so it runs on every backend and can itself be
 * differentiated.
 */
export interface Gradient {
  /**
   * The tensors to save in the forward pass: names of inputs, followed by `result` or
   * `secondResult` for the outputs. `'all'` saves every input of a kernel that takes a list.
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

/** Defines a gradient that needs the tensors named in `saves`. */
export function saving(saves: Gradient['saves'], pullBack: Gradient['pullBack']): Gradient {
  return { saves, pullBack };
}
