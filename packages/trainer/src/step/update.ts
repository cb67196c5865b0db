import * as tf from '@tensorflow/tfjs';
import type { Gradients } from './gradient-sum.js';
import { learningRateOf } from './optimizer.js';
import type { Weight } from './weights.js';

/** What the runner does between the backward pass and the optimizer. */
export interface UpdateOptions {
  /** Scales the gradients down to this global L2 norm, and logs the norm as `grad_norm`. */
  clipNorm?: number;
  /** Clips each element of the gradients to ± this. */
  clipValue?: number;
  /** Decoupled decay, as in AdamW: each update multiplies weights by 1 − rate × `weightDecay`. */
  weightDecay?: number;
  /** The names of weights that do not decay, such as `/bias|gamma|beta/`. */
  noDecay?: RegExp;
}

/** Clips gradients, decays weights and calls the optimizer. */
export class Update {
  /**
   * The weights in the order in which the optimizer gets them. It keeps its slots by position, so
   * a weight that is frozen keeps its place, and one that is thawed joins at the end.
   */
  order: Set<Weight> = new Set();
  readonly #optimizer: tf.Optimizer;
  readonly #options: UpdateOptions;

  constructor(optimizer: tf.Optimizer, options: UpdateOptions) {
    this.#optimizer = optimizer;
    this.#options = options;
  }

  /** Call it inside `tf.tidy`. Gives the norm before clipping, under `clipNorm`. */
  apply(trainable: Weight[], gradients: Gradients): tf.Tensor | undefined {
    const { clipValue, clipNorm } = this.#options;
    if (clipValue)
      replace(gradients, (gradient) => tf.clipByValue(gradient, -clipValue, clipValue));
    const norm = clipNorm ? clipByNorm(gradients, clipNorm) : undefined;
    this.#decay(gradients);
    for (const weight of trainable) this.order.add(weight);
    this.#optimizer.applyGradients(
      [...this.order].map((weight) => ({
        name: weight.variable.name,
        tensor: gradients.get(weight) as tf.Tensor,
      })),
    );
    return norm;
  }

  #decay(gradients: Gradients): void {
    const { weightDecay, noDecay } = this.#options;
    if (!weightDecay) return;
    const factor = tf.scalar(1 - learningRateOf(this.#optimizer) * weightDecay);
    for (const { name, variable } of gradients.keys()) {
      if (!noDecay || name.search(noDecay) < 0) variable.assign(tf.mul(variable, factor));
    }
  }
}

function clipByNorm(gradients: Gradients, limit: number): tf.Tensor {
  const norm = tf.sqrt(tf.addN([...gradients.values()].map((each) => tf.sum(tf.square(each)))));
  const scale = tf.div(limit, tf.maximum(norm, limit));
  replace(gradients, (gradient) => tf.mul(gradient, scale));
  return norm;
}

function replace(gradients: Gradients, change: (gradient: tf.Tensor) => tf.Tensor): void {
  for (const [weight, gradient] of gradients) gradients.set(weight, change(gradient));
}
