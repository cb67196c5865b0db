import { integer, parseOptions } from '@pkg/shared/options';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';
import { isSignal } from '../runner/signals.js';
import { retain } from '../step/tensors.js';
import { Monitor, type MonitorOptions, type MonitorState, monitorEntries } from './monitor.js';

/** The options of {@link EarlyStoppingHook}. */
export interface EarlyStoppingOptions extends HookOptions, MonitorOptions {
  /** Stops after this many checks in a row without improvement. Default 3. */
  patience?: number;
  /** Gives the model its best weights when the run ends, early or not. Default true. */
  restoreBest?: boolean;
}

interface State {
  monitor: MonitorState;
  weights: tf.Tensor[];
  best?: Best;
}

/** When the best weights were trained, and their validation's means if they had one. */
interface Best {
  iter: number;
  valMetrics?: Record<string, number>;
}

const schema = v.strictObject({
  ...monitorEntries,
  patience: v.optional(integer(1), 3),
  restoreBest: v.optional(v.boolean(), true),
  priority: priorityOption('LOW'),
});

/** Stops the run when a metric has stopped improving, and restores the best weights. */
export class EarlyStoppingHook implements AnyHook {
  readonly priority: number;
  readonly trainingOnly = true;
  readonly #patience: number;
  readonly #restoreBest: boolean;
  readonly #monitor: Monitor;
  #weights: tf.Tensor[] = [];
  #best: Best | undefined;
  /**
   * Decided in `afterTrain`, so that a later signal cannot leave the weights and their metrics
   * mismatched.
   */
  #willRestore = false;

  constructor(options: EarlyStoppingOptions = {}) {
    const parsed = parseOptions('EarlyStoppingHook', schema, options);
    this.priority = parsed.priority;
    this.#patience = parsed.patience;
    this.#restoreBest = parsed.restoreBest;
    this.#monitor = new Monitor('EarlyStoppingHook', parsed);
  }

  beforeRun(context: AnyContext): void {
    this.#monitor.start(context);
    // A run that stopped early stays stopped when it is resumed.
    this.#stopIfStalled(context);
  }

  async afterTrainEpoch(context: AnyContext): Promise<void> {
    if ((await this.#monitor.check(context)) && this.#restoreBest) {
      tf.dispose(this.#weights);
      this.#weights = context.weights.map(({ variable, average }) =>
        retain<tf.Tensor>(average ?? variable),
      );
      this.#best = { iter: context.iter };
    }
    // Not a copy, since later hooks may add keys to it.
    if (context.mode === 'val' && context.iter === this.#best?.iter)
      this.#best.valMetrics = context.valMetrics;
    this.#stopIfStalled(context);
  }

  afterValEpoch(context: AnyContext): Promise<void> {
    return this.afterTrainEpoch(context);
  }

  afterTrain({ stopReason, iter, valMetrics, setFinalMetrics }: AnyContext): void {
    this.#willRestore = this.#weights.length > 0 && !isSignal(stopReason);
    if (!this.#willRestore || iter === this.#best?.iter) return;
    const { key, best } = this.#monitor;
    // An older checkpoint has kept only the monitored value.
    const monitored = key in valMetrics && best !== undefined ? { [key]: best } : {};
    setFinalMetrics(this.#best ? (this.#best.valMetrics ?? {}) : monitored);
  }

  /**
   * The best weights are restored only now, because the last checkpoint must hold the weights that
   * training ended with.
   */
  afterRun({ weights, error, logger }: AnyContext): void {
    const best = this.#weights.splice(0);
    if (this.#willRestore && error === undefined) {
      for (const [index, weight] of weights.entries()) {
        weight.variable.assign(best[index]);
        // Otherwise an `EmaHook` that comes later would put its average in their place.
        weight.average = undefined;
      }
      logger.info(
        `Restored the weights with the best ${this.#monitor.key}, ${this.#monitor.best?.toPrecision(4)}`,
      );
    }
    tf.dispose(best);
    this.#best = undefined;
    this.#willRestore = false;
  }

  saveState(): State {
    return { monitor: this.#monitor.saveState(), weights: this.#weights, best: this.#best };
  }

  loadState({ monitor, weights, best }: State): void {
    this.#monitor.loadState(monitor);
    this.#weights = weights;
    this.#best = best;
  }

  #stopIfStalled({ stop }: AnyContext): void {
    const { key, stalled } = this.#monitor;
    if (stalled >= this.#patience) stop(`${key} has not improved in ${stalled} checks`);
  }
}
