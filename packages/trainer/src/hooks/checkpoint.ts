import { integer, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { type AnyHook, type HookOptions, isEvery, priorityOption } from '../runner/hook.js';
import { Monitor, type MonitorOptions, type MonitorState, monitorEntries } from './monitor.js';

/** The options of {@link CheckpointHook}. */
export interface CheckpointOptions extends HookOptions, Omit<MonitorOptions, 'monitor'> {
  everyIters?: number;
  /** The default is 1, unless `everyIters` is set. */
  everyEpochs?: number;
  /** How many of the newest checkpoints stay, or `Infinity`. Default 3. */
  keepLast?: number;
  /** Also saves and keeps the best checkpoint by this metric, such as `'accuracy'`. */
  monitor?: string;
}

export const DEFAULT_KEEP_LAST = 3;

const schema = v.strictObject({
  everyIters: v.optional(integer(1)),
  everyEpochs: v.optional(integer(1)),
  keepLast: v.optional(
    v.union(
      [integer(1), v.literal(Number.POSITIVE_INFINITY)],
      'a whole number of at least 1, or Infinity',
    ),
    DEFAULT_KEEP_LAST,
  ),
  ...monitorEntries,
  priority: priorityOption(95),
});

/** Saves checkpoints: on a schedule, at each new best, and when the run ends or is stopped. */
export class CheckpointHook implements AnyHook {
  readonly priority: number;
  readonly #options: CheckpointOptions & { keepLast: number };
  readonly #monitor: Monitor | undefined;
  #isBest = false;

  constructor(options: CheckpointOptions = {}) {
    const parsed = parseOptions('CheckpointHook', schema, options);
    this.priority = parsed.priority;
    this.#options = {
      ...parsed,
      everyEpochs: parsed.everyEpochs ?? (parsed.everyIters ? undefined : 1),
    };
    this.#monitor = parsed.monitor ? new Monitor('CheckpointHook', parsed) : undefined;
  }

  beforeRun(context: AnyContext): void {
    this.#monitor?.start(context);
  }

  async afterTrainEpoch(context: AnyContext): Promise<void> {
    if (await this.#monitor?.check(context)) this.#isBest = true;
  }

  afterValEpoch(context: AnyContext): Promise<void> {
    return this.afterTrainEpoch(context);
  }

  betweenIters(context: AnyContext): Promise<void> | undefined {
    const { everyIters, everyEpochs } = this.#options;
    const endsEpoch = context.innerIter === 0 && isEvery(context.epoch, everyEpochs);
    return this.#isBest || endsEpoch || isEvery(context.iter, everyIters)
      ? this.#save(context)
      : undefined;
  }

  afterTrain(context: AnyContext): Promise<void> {
    return this.#save(context);
  }

  saveState(): MonitorState | undefined {
    return this.#monitor?.saveState();
  }

  loadState(state: MonitorState | undefined): void {
    if (state) this.#monitor?.loadState(state);
  }

  #save(context: AnyContext): Promise<void> {
    const isBest = this.#isBest;
    this.#isBest = false;
    return context.saveCheckpoint({ keepLast: this.#options.keepLast, isBest });
  }
}
