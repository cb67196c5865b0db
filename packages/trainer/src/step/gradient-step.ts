import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import type { Cluster } from '../distributed/cluster.js';
import { sumGradients } from './across-ranks.js';
import { BATCH_WEIGHT, checkBatchWeight } from './batch-weight.js';
import type { Executor } from './executor.js';
import { GradientSum, type Gradients } from './gradient-sum.js';
import { keepOutputs, type Outputs } from './outputs.js';
import { withSeed } from './random.js';
import type { StepFunction, Stepper, StepRequest } from './step.js';
import { isScalar, release, retain } from './tensors.js';
import { Update, type UpdateOptions } from './update.js';
import type { Weight, WeightSet } from './weights.js';

interface Options extends UpdateOptions {
  loss: StepFunction<unknown, unknown>;
  optimizer: tf.Optimizer;
  accumulate?: number;
}

/** Weights are given by their index. */
interface State {
  order: number[];
  sums: [number, tf.Tensor][];
  batches: number;
  samples: number;
}

/** The step of a user who gives a `loss` function: the runner does the backward pass. */
export class GradientStep implements Stepper {
  readonly #loss: Options['loss'];
  readonly #accumulate: number;
  readonly #weights: WeightSet;
  readonly #regularizers: (() => tf.Scalar)[];
  readonly #cluster: Cluster;
  readonly #executor: Executor;
  readonly #update: Update;
  readonly #sum = new GradientSum();

  constructor(options: Options, weights: WeightSet, cluster: Cluster, executor: Executor) {
    this.#loss = options.loss;
    this.#accumulate = options.accumulate ?? 1;
    this.#weights = weights;
    this.#regularizers = weights.regularizers();
    this.#cluster = cluster;
    this.#executor = executor;
    this.#update = new Update(options.optimizer, options, weights.all);
  }

  async train(request: StepRequest): Promise<Outputs> {
    const trainable = this.#weights.trainable();
    const isDirect = this.#accumulate === 1 && this.#cluster.worldSize === 1;
    const outputs: Outputs = {};
    try {
      this.#executor.run(() => {
        const gradients = this.#backward(request, trainable, outputs);
        if (isDirect) this.#apply(trainable, gradients, outputs);
        else {
          // The first batch of a sum is added in another way than the rest.
          this.#executor.endProgram();
          this.#sum.add(gradients, request.size, weightOf(outputs, request));
        }
      });
      if (!isDirect && request.size > 0) {
        const weight = weightOf(outputs, request);
        this.#sum.samples += checkBatchWeight(isScalar(weight) ? (await weight.data())[0] : weight);
      }
      if (this.#sum.batches >= this.#accumulate) await this.#applySum(outputs);
      return outputs;
    } catch (error) {
      Object.values(outputs).forEach(release);
      throw error;
    }
  }

  validate(request: StepRequest): Outputs {
    const outputs: Outputs = {};
    this.#executor.run(() => void this.#forward(request, outputs));
    return outputs;
  }

  async finish(): Promise<void> {
    if (this.#sum.batches > 0) await this.#applySum(undefined);
  }

  saveState(): State {
    const indexes = new Map(this.#weights.all.map((weight, index) => [weight, index]));
    const indexOf = (weight: Weight): number => indexes.get(weight) as number;
    const { sums, batches, samples } = this.#sum;
    return {
      order: [...this.#update.order].map(indexOf),
      sums: [...sums].map(([weight, sum]) => [indexOf(weight), sum]),
      batches,
      samples,
    };
  }

  loadState({ order, sums, batches, samples }: State): void {
    const { all } = this.#weights;
    this.#update.order = new Set(order.map((index) => all[index]));
    for (const [index, sum] of sums) this.#sum.sums.set(all[index], sum);
    Object.assign(this.#sum, { batches, samples });
  }

  dispose(): void {
    this.#sum.clear();
  }

  /** Fills in the outputs, and gives the loss with the regularizers added. */
  #forward({ batch, info, seed }: StepRequest, outputs: Outputs): tf.Scalar {
    const returned = withSeed(seed, () => this.#loss(batch, info)) as Outputs | undefined;
    let loss = returned?.loss;
    if (!isScalar(loss)) {
      const got = returned instanceof tf.Tensor ? 'a bare tensor' : describeLoss(returned);
      throw new SidelogError(
        'ERR_INVALID_STEP',
        `The loss function must synchronously return { loss }, with loss a scalar tensor; got ${got}`,
      );
    }
    const penalties = this.#regularizers.map((regularizer) => regularizer());
    if (penalties.length > 0) loss = tf.addN([loss, ...penalties]);
    Object.assign(outputs, keepOutputs('The loss function', { ...returned, loss }));
    return loss as tf.Scalar;
  }

  #backward(request: StepRequest, trainable: Weight[], outputs: Outputs): Gradients {
    const { grads } = tf.variableGrads(
      () => this.#forward(request, outputs),
      trainable.map(({ variable }) => variable),
    );
    const gradients: Gradients = new Map();
    for (const weight of trainable) {
      const gradient = grads[weight.variable.name];
      if (!gradient) continue;
      gradients.set(weight, gradient);
      request.gradients?.set(weight.name, retain(gradient));
    }
    return gradients;
  }

  async #applySum(outputs: Outputs | undefined): Promise<void> {
    const trainable = this.#weights.trainable();
    if (this.#cluster.worldSize > 1) await sumGradients(this.#cluster, trainable, this.#sum);
    this.#executor.run(() => this.#apply(trainable, this.#sum.take(), outputs));
  }

  #apply(trainable: Weight[], gradients: Gradients, outputs: Outputs | undefined): void {
    const norm = this.#update.apply(trainable, gradients);
    if (norm && outputs) outputs.grad_norm ??= tf.keep(norm);
  }
}

function weightOf(outputs: Outputs, { size }: StepRequest): number | tf.Tensor {
  return (outputs[BATCH_WEIGHT] as number | tf.Tensor | undefined) ?? size;
}

function describeLoss(returned: Outputs | undefined): string {
  const loss = returned?.loss;
  return loss instanceof tf.Tensor ? `a loss of shape [${loss.shape}]` : describe(returned);
}
