import { integer, parseOptions } from '@pkg/shared/options';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';
import { isEvery } from '../runner/intervals.js';
import { fraction } from '../runner/schemas.js';
import { retain } from '../step/tensors.js';
import { moveTowards } from '../step/update.js';
import type { Weight } from '../step/weights.js';

/** The options of {@link EmaHook}. */
export interface EmaOptions extends HookOptions {
  /** The share of the average that survives an update. Default 0.999. */
  decay?: number;
  /** The iterations between updates. Default 1. */
  interval?: number;
  /**
   * Caps the decay of update n at (1 + n) / (10 + n), so that the initial weights soon fade.
   * Default true.
   */
  warmup?: boolean;
}

interface State {
  updates: number;
  averages: (tf.Tensor | undefined)[];
}

const schema = v.strictObject({
  decay: v.optional(fraction, 0.999),
  interval: v.optional(integer(1), 1),
  warmup: v.optional(v.boolean(), true),
  priority: priorityOption('ABOVE_NORMAL'),
});

/**
 * Keeps an exponential moving average of the trainable weights. Validation, the model in each
 * checkpoint and the model at the end of the run all have the average; training does not see it.
 */
export class EmaHook implements AnyHook {
  readonly priority: number;
  readonly trainingOnly = true;
  readonly #options: Required<Omit<EmaOptions, 'priority'>>;
  #state: State = { updates: 0, averages: [] };
  /** The data that each weight had when it was last averaged. */
  #seen: object[] = [];
  /** The training weights, set aside while validation uses the averages. */
  #parked: [tf.Variable, tf.Tensor][] = [];

  constructor(options: EmaOptions = {}) {
    const parsed = parseOptions('EmaHook', schema, options);
    this.priority = parsed.priority;
    this.#options = parsed;
  }

  beforeRun({ weights }: AnyContext): void {
    // A weight that is unfrozen later gets its average at the next update, in a resumed run too.
    if (this.#state.averages.length === 0) {
      this.#state.averages = weights.map(({ variable }) =>
        isAveraged(variable) ? retain<tf.Tensor>(variable) : undefined,
      );
    }
    for (const [index, weight] of weights.entries()) weight.average = this.#state.averages[index];
    this.#seen = idsOf(weights);
  }

  afterTrainIter({ iter, weights }: AnyContext): void {
    if (isEvery(iter, this.#options.interval)) this.#update(weights);
  }

  /** The run's last update may fall between two intervals, or be that of leftover gradients. */
  afterTrainEpoch({ iter, maxIters, epoch, maxEpochs, weights }: AnyContext): void {
    if (iter !== maxIters && epoch + 1 !== maxEpochs) return;
    const hasMoved = weights.some(
      ({ variable, average }, index) => average && variable.dataId !== this.#seen[index],
    );
    if (hasMoved || !isEvery(iter, this.#options.interval)) this.#update(weights);
  }

  #update(weights: readonly Weight[]): void {
    const { decay, warmup } = this.#options;
    const updates = ++this.#state.updates;
    tf.tidy(() => {
      const gain = tf.scalar(
        1 - (warmup ? Math.min(decay, (1 + updates) / (10 + updates)) : decay),
      );
      const averaged = weights.filter(({ variable, average }) => average || isAveraged(variable));
      const pairs = averaged.flatMap(({ variable, average }) => [average ?? variable, variable]);
      const moved = moveTowards([gain, ...pairs]);
      averaged.forEach((weight, position) => {
        weight.average?.dispose();
        weight.average = tf.keep(moved[position]);
      });
    });
    this.#state.averages = weights.map(({ average }) => average);
    this.#seen = idsOf(weights);
  }

  beforeValEpoch({ weights }: AnyContext): void {
    for (const { variable, average } of weights) {
      if (!average) continue;
      this.#parked.push([variable, retain<tf.Tensor>(variable)]);
      variable.assign(average);
    }
  }

  /** Not `afterValEpoch`: hooks that act on the metrics must see the weights that produced them. */
  betweenIters(): void {
    for (const [variable, value] of this.#parked.splice(0)) {
      variable.assign(value);
      value.dispose();
    }
  }

  afterRun({ weights, error }: AnyContext): void {
    this.betweenIters();
    for (const weight of weights) {
      if (weight.average && error === undefined) weight.variable.assign(weight.average);
      weight.average = undefined;
    }
    for (const average of this.#state.averages) average?.dispose();
    this.#state = { updates: 0, averages: [] };
  }

  saveState(): State {
    return { ...this.#state, averages: [...this.#state.averages] };
  }

  loadState(state: State): void {
    this.#state = state;
  }
}

function idsOf(weights: readonly Weight[]): object[] {
  return weights.map(({ variable }) => variable.dataId);
}

function isAveraged({ trainable, dtype }: tf.Variable): boolean {
  return trainable && dtype === 'float32';
}
