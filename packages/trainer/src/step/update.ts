import * as tf from '@tensorflow/tfjs';
import { keepingConstraints, withoutConstraints } from '../corrections/layers/constraints.js';
import { reusable, type TensorFunction } from '../trace/reuse/reusable.js';
import { type Gradients, multiplyAll } from './gradient-sum.js';
import { baseRateOf, learningRateOf } from './optimizer.js';
import { type ParameterGroup, type Treatment, treatmentsOf } from './parameter-groups.js';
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
  /** Weights with a rate or decay of their own. Each belongs to the first group that matches it. */
  parameterGroups?: readonly ParameterGroup[];
}

/** Takes a gain and then pairs of tensors, and moves the first of each pair towards the second. */
export const moveTowards: TensorFunction = reusable(([gain, ...pairs]) =>
  Array.from({ length: pairs.length / 2 }, (_, index) => {
    const [from, to] = pairs.slice(2 * index, 2 * index + 2);
    return tf.add(from, tf.mul(tf.sub(to, from), gain));
  }),
);

/** Clips gradients, decays weights, calls the optimizer and applies the weights' constraints. */
export class Update {
  /**
   * The weights in the order in which the optimizer gets them. It keeps its slots by position, so a
   * frozen weight keeps its place, and one that is unfrozen joins at the end.
   */
  order: Set<Weight> = new Set();
  readonly #optimizer: tf.Optimizer;
  readonly #options: UpdateOptions;
  readonly #clipAll: TensorFunction;
  readonly #treatments: Map<Weight, Treatment>;

  constructor(optimizer: tf.Optimizer, options: UpdateOptions, weights: readonly Weight[]) {
    this.#treatments = treatmentsOf(weights, options, baseRateOf(optimizer));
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
        this.#descend(gradients);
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
    const decays = this.#groupBy(
      gradients,
      ({ rateScale, weightDecay }) => rateScale * weightDecay,
    );
    decays.delete(0);
    for (const [decay, variables] of decays) {
      const factor = tf.scalar(1 - learningRateOf(this.#optimizer) * decay);
      assignAll(variables, multiplyAll([factor, ...variables]));
    }
  }

  /** An optimizer's step is in proportion to its rate, so a group's own rate scales that step. */
  #descend(gradients: Gradients): void {
    const named = [...this.order].map((weight) => ({
      name: weight.variable.name,
      tensor: gradients.get(weight) as tf.Tensor,
    }));
    const scales = this.#groupBy(gradients, ({ rateScale }) => rateScale);
    scales.delete(1);
    if (scales.size === 0) {
      this.#optimizer.applyGradients(named);
      return;
    }
    const before = new Map([...scales.values()].flat().map((each) => [each, each.clone()]));
    withoutConstraints(() => this.#optimizer.applyGradients(named));
    for (const [scale, variables] of scales) {
      const pairs = variables.flatMap((variable) => [before.get(variable) as tf.Tensor, variable]);
      assignAll(variables, moveTowards([tf.scalar(scale), ...pairs]));
    }
  }

  /** The variables that have a gradient, grouped by one numeric field of their treatment. */
  #groupBy(
    gradients: Gradients,
    numberOf: (treatment: Treatment) => number,
  ): Map<number, tf.Variable[]> {
    const groups = new Map<number, tf.Variable[]>();
    for (const weight of gradients.keys()) {
      const number = numberOf(this.#treatments.get(weight) as Treatment);
      if (!groups.get(number)?.push(weight.variable)) groups.set(number, [weight.variable]);
    }
    return groups;
  }
}

function assignAll(variables: tf.Variable[], values: tf.Tensor[]): void {
  for (const [index, variable] of variables.entries()) variable.assign(values[index]);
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
