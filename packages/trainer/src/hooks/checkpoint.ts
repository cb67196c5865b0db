import { SidelogError } from '@pkg/shared/errors';
import { integer, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import { keepLastSchema } from '../checkpoint/checkpointer.js';
import type { AnyContext } from '../runner/context.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';
import { isEvery } from '../runner/intervals.js';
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

const DEFAULT_KEEP_LAST = 3;

const monitoredRuns = new WeakSet<AnyContext>();

const schema = v.strictObject({
  everyIters: v.optional(integer(1)),
  everyEpochs: v.optional(integer(1)),
  keepLast: v.optional(keepLastSchema, DEFAULT_KEEP_LAST),
  ...monitorEntries,
  priority: priorityOption(95),
});

/** Asks for checkpoints: on a schedule, at each new best, and when the run ends or is stopped. */
export class CheckpointHook implements AnyHook {
  readonly priority: number;
  readonly trainingOnly = true;
  readonly #options: CheckpointOptions & { keepLast: number };
  readonly #monitor: Monitor | undefined;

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
    context.keepCheckpoints(this.#options.keepLast);
    if (!this.#monitor) return;
    if (monitoredRuns.has(context)) {
      throw new SidelogError(
        'ERR_INVALID_OPTION',
        'A run has one best checkpoint, so only one CheckpointHook may have a monitor',
      );
    }
    monitoredRuns.add(context);
    this.#monitor.start(context);
  }

  async afterTrainEpoch(context: AnyContext): Promise<void> {
    if (await this.#monitor?.check(context)) await context.saveCheckpoint({ isBest: true });
  }

  afterValEpoch(context: AnyContext): Promise<void> {
    return this.afterTrainEpoch(context);
  }

  betweenIters(context: AnyContext): Promise<void> | undefined {
    // After the validation of `valAtStart`, nothing has been trained yet.
    if (context.iter === 0) return undefined;
    const { everyIters, everyEpochs } = this.#options;
    const endsEpoch = context.innerIter === 0 && isEvery(context.epoch, everyEpochs);
    return endsEpoch || isEvery(context.iter, everyIters) ? context.saveCheckpoint() : undefined;
  }

  afterTrain(context: AnyContext): Promise<void> {
    return context.saveCheckpoint();
  }

  saveState(): MonitorState | undefined {
    return this.#monitor?.saveState();
  }

  loadState(state: MonitorState | undefined): void {
    if (state) this.#monitor?.loadState(state);
  }
}
