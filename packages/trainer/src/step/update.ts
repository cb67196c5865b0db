import * as tf from '@tensorflow/tfjs';
import { keepingConstraints } from '../corrections/layers/constraints.js';
import { reusable, type TensorFunction } from '../trace/reuse/reusable.js';
import { type Gradients, multiplyAll } from './gradient-sum.js';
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

/** Clips gradients, decays weights, calls the optimizer and applies the weights' constraints. */
export class Update {
  /**
   * The weights in the order in which the optimizer gets them. It keeps its slots by position, so
   * a weight that is frozen keeps its place, and one that is thawed joins at the end.
   */
  order: Set<Weight> = new Set();
  readonly #optimizer: tf.Optimizer;
  readonly #options: UpdateOptions;
  readonly #clipAll: TensorFunction;

  constructor(optimizer: tf.Optimizer, options: UpdateOptions) {
    this.#optimizer = optimizer;
    this.#options = options;
    this.#clipAll = reusable((gradients) => clip(gradients, options));
  }

  /** Call it inside `tf.tidy`. Gives the norm before clipping, under `clipNorm`. */
  apply(trainable: Weight[], gradients: Gradients): tf.Tensor | undefined {
    const norm = this.#clip(gradients);
    keepingConstraints(
      trainable.map(({ variable }) => variable),
      () => {
        this.#decay(gradients);
        for (const weight of trainable) this.order.add(weight);
        this.#optimizer.applyGradients(
          [...this.order].map((weight) => ({
            name: weight.variable.name,
            tensor: gradients.get(weight) as tf.Tensor,
          })),
        );
      },
    );
    return norm;
  }

  #clip(gradients: Gradients): tf.Tensor | undefined {
    const { clipValue, clipNorm } = this.#options;
    if (!clipValue && !clipNorm) return undefined;
    const clipped = this.#clipAll([...gradients.values()]);
    [...gradients.keys()].forEach((weight, index) => {
      gradients.set(weight, clipped[index]);
    });
    return clipped[gradients.size];
  }

  #decay(gradients: Gradients): void {
    const { weightDecay, noDecay } = this.#options;
    if (!weightDecay) return;
    const factor = tf.scalar(1 - learningRateOf(this.#optimizer) * weightDecay);
    const variables = [...gradients.keys()]
      .filter(({ name }) => !noDecay || name.search(noDecay) < 0)
      .map(({ variable }) => variable);
    multiplyAll([factor, ...variables]).forEach((decayed, index) => {
      variables[index].assign(decayed);
    });
  }
}

/** Gives the clipped gradients, followed under `clipNorm` by their norm before that clipping. */
function clip(gradients: tf.Tensor[], { clipValue, clipNorm }: UpdateOptions): tf.Tensor[] {
  const bounded = clipValue
    ? gradients.map((gradient) => tf.clipByValue(gradient, -clipValue, clipValue))
    : gradients;
  if (!clipNorm) return bounded;
  const norm = tf.sqrt(tf.addN(bounded.map((gradient) => tf.sum(tf.square(gradient)))));
  const scale = tf.div(clipNorm, tf.maximum(norm, clipNorm));
  return [...bounded.map((gradient) => tf.mul(gradient, scale)), norm];
}
