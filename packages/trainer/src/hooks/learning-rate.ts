import { SidelogError } from '@pkg/shared/errors';
import { callback, integer, parseOptions } from '@pkg/shared/options';
import type * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { viewOf } from '../runner/facade.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';
import { optimizerSchema } from '../runner/options.js';
import { fraction, nonNegative, positive } from '../runner/schemas.js';
import { baseRateOf, learningRateOf, setLearningRate } from '../step/optimizer.js';
import { Monitor, type MonitorOptions, type MonitorState, monitorEntries } from './monitor.js';

/** What every schedule takes. */
interface WarmupOptions extends HookOptions {
  /** Over this many first iterations, the scheduled rate is scaled linearly up to its full value. */
  warmupIters?: number;
  /** Drives this optimizer, such as a GAN's second one, instead of the runner's. */
  optimizer?: tf.Optimizer;
}

/** The options of {@link LrHook}. */
export interface LrOptions extends WarmupOptions {
  /** The rate for the coming iteration. The default is `context.baseLr`. */
  schedule?: (context: AnyContext) => number;
}

/** The options of {@link StepLrHook}. */
export interface StepLrOptions extends WarmupOptions {
  /** The counts at which the rate drops, or the count between drops. */
  step: number | readonly number[];
  /** What each drop multiplies the rate by. Default 0.1. */
  gamma?: number;
  /** Counts epochs, or if false iterations. Default true. */
  byEpoch?: boolean;
}

/** The options of {@link CosineLrHook}. */
export interface CosineLrOptions extends WarmupOptions {
  /** The rate that the run ends at. Default 0. */
  minLr?: number;
}

/** The options of {@link PlateauLrHook}. */
export interface PlateauLrOptions extends WarmupOptions, MonitorOptions {
  /** Drops the rate after this many checks in a row without improvement. Default 3. */
  patience?: number;
  /** What each drop multiplies the rate by. Default 0.1. */
  factor?: number;
  /** The rate that no drop goes below. Default 0. */
  minLr?: number;
}

const warmup = {
  warmupIters: v.optional(integer(0), 0),
  optimizer: v.optional(optimizerSchema),
  priority: priorityOption('VERY_HIGH'),
};
const minLr = v.optional(nonNegative, 0);

const lrSchema = v.strictObject({
  schedule: v.optional(callback<(context: AnyContext) => number>()),
  ...warmup,
});
const stepSchema = v.strictObject({
  step: v.union([integer(1), v.array(integer(0))], 'a whole number or a list of them'),
  gamma: v.optional(positive, 0.1),
  byEpoch: v.optional(v.boolean(), true),
  ...warmup,
});
const cosineSchema = v.strictObject({ minLr, ...warmup });
const plateauSchema = v.strictObject({
  ...monitorEntries,
  patience: v.optional(integer(1), 3),
  factor: v.optional(fraction, 0.1),
  minLr,
  ...warmup,
});

/** At this fraction of its length, a cosine schedule has done 97% of its decay. */
const NEARLY_ALL = 0.9;

/** The run in which each optimizer last got a schedule. */
const scheduledRuns = new WeakMap<tf.Optimizer, WeakRef<AnyContext>>();

/** Sets the learning rate before each iteration: a warm-up, a function of the run, or both. */
export class LrHook implements AnyHook {
  readonly priority: number;
  readonly trainingOnly = true;
  readonly #warmupIters: number;
  readonly #schedule: (context: AnyContext) => number;
  readonly #optimizer: tf.Optimizer | undefined;

  constructor(options: LrOptions = {}) {
    const parsed = parseOptions('LrHook', lrSchema, options);
    this.priority = parsed.priority;
    this.#warmupIters = parsed.warmupIters;
    this.#optimizer = parsed.optimizer;
    this.#schedule = parsed.schedule ?? (({ baseLr }) => baseLr);
  }

  beforeRun(context: AnyContext): void {
    const optimizer = this.#optimizer ?? context.optimizer;
    if (scheduledRuns.get(optimizer)?.deref() === context) {
      throw new SidelogError(
        'ERR_INVALID_OPTION',
        'A run takes one learning-rate hook for each optimizer, since a second would undo the first. Each takes warmupIters',
      );
    }
    scheduledRuns.set(optimizer, new WeakRef(context));
  }

  beforeTrainIter(context: AnyContext): void {
    const optimizer = this.#optimizer;
    const seen = optimizer
      ? viewOf(context, {
          optimizer,
          baseLr: baseRateOf(optimizer),
          currentLr: learningRateOf(optimizer),
        })
      : context;
    const warmth = Math.min(1, (context.iter + 1) / this.#warmupIters);
    setLearningRate(seen.optimizer, this.#schedule(seen) * warmth);
  }
}

/** Multiplies the rate by `gamma` at set epochs or iterations. */
export class StepLrHook extends LrHook {
  constructor(options: StepLrOptions) {
    const { step, gamma, byEpoch, ...rest } = parseOptions('StepLrHook', stepSchema, options);
    const dropsAt = (count: number): number =>
      typeof step === 'number' ? Math.floor(count / step) : step.filter((at) => at <= count).length;
    super({
      ...rest,
      schedule: ({ baseLr, epoch, iter }) => baseLr * gamma ** dropsAt(byEpoch ? epoch : iter),
    });
  }
}

/** Lowers the rate along half a cosine, from the end of the warm-up to the end of the run. */
export class CosineLrHook extends LrHook {
  constructor(options: CosineLrOptions = {}) {
    const { minLr, ...rest } = parseOptions('CosineLrHook', cosineSchema, options);
    const schedule = (context: AnyContext): number => {
      const { baseLr } = context;
      const [position, length] = positionInRun(context);
      const past = position - rest.warmupIters;
      if (past <= 0) return baseLr;
      const done = past / (length - rest.warmupIters);
      return minLr + ((baseLr - minLr) * (1 + Math.cos(Math.PI * done))) / 2;
    };
    super({ ...rest, schedule });
  }

  override beforeRun(context: AnyContext): void {
    if (context.maxIters === undefined) {
      throw new SidelogError(
        'ERR_INVALID_OPTION',
        'CosineLrHook must know where the run ends, and this data has no length. Give the Runner stepsPerEpoch or maxIters',
      );
    }
    super.beforeRun(context);
  }

  /**
   * If the data has no length, it is only now known whether `maxEpochs` will cut the cosine short.
   */
  afterTrainEpoch({ epoch, iter, maxIters = 0, maxEpochs, epochLength, logger }: AnyContext): void {
    if (epoch > 0 || epochLength !== undefined || maxEpochs === undefined) return;
    if (iter * maxEpochs >= NEARLY_ALL * maxIters) return;
    logger.warn(
      `CosineLrHook reaches its lowest rate at iteration ${maxIters}, but maxEpochs will end the ` +
        `run at about iteration ${iter * maxEpochs}. Give the Runner stepsPerEpoch, or a lower maxIters`,
    );
  }
}

/**
 * The run's position and length, in iterations. If `maxEpochs` ends the run, all epochs count as
 * having the current length, so that the rate does not jump after a resume with another batch size.
 */
function positionInRun(context: AnyContext): [position: number, length: number] {
  const { iter, innerIter, epoch, maxIters = 0, maxEpochs = 0, epochLength = 0 } = context;
  const [position, length] = [epoch * epochLength + innerIter, maxEpochs * epochLength];
  return length - position === maxIters - iter ? [position, length] : [iter, maxIters];
}

/** Multiplies the rate by `factor` whenever a metric has stopped improving. */
export class PlateauLrHook extends LrHook {
  readonly #monitor: Monitor;
  readonly #patience: number;
  readonly #factor: number;
  #scale = 1;

  constructor(options: PlateauLrOptions = {}) {
    const parsed = parseOptions('PlateauLrHook', plateauSchema, options);
    const { warmupIters, optimizer, priority, minLr } = parsed;
    super({
      warmupIters,
      optimizer,
      priority,
      schedule: ({ baseLr }) => Math.max(baseLr * this.#scale, Math.min(minLr, baseLr)),
    });
    this.#monitor = new Monitor('PlateauLrHook', parsed);
    this.#patience = parsed.patience;
    this.#factor = parsed.factor;
  }

  override beforeRun(context: AnyContext): void {
    super.beforeRun(context);
    this.#monitor.start(context);
  }

  async afterTrainEpoch(context: AnyContext): Promise<void> {
    await this.#monitor.check(context);
    if (this.#monitor.stalled < this.#patience) return;
    this.#monitor.stalled = 0;
    this.#scale *= this.#factor;
  }

  afterValEpoch(context: AnyContext): Promise<void> {
    return this.afterTrainEpoch(context);
  }

  afterRun(): void {
    this.#scale = 1;
  }

  saveState(): { monitor: MonitorState; scale: number } {
    return { monitor: this.#monitor.saveState(), scale: this.#scale };
  }

  loadState({ monitor, scale }: { monitor: MonitorState; scale: number }): void {
    this.#monitor.loadState(monitor);
    this.#scale = scale;
  }
}
