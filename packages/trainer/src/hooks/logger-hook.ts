import { isDeepStrictEqual } from 'node:util';
import { integer, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { viewOf } from '../runner/facade.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';
import { isEvery } from '../runner/intervals.js';
import type { LogValues, LogWindow, Totals } from '../runner/log-buffer.js';
import { isSignal } from '../runner/signals.js';
import { type LogSafely, safeLogging } from './log-safely.js';

/** What every logger takes. */
export interface LoggerOptions extends HookOptions {
  /** The iterations that one entry averages. Default 10. */
  interval?: number;
  /** Counts `interval` inside each epoch, not across the run. Default false. */
  byEpoch?: boolean;
  /** Skips the short window at the end of the run, and under `byEpoch` of each epoch. Default false. */
  ignoreLast?: boolean;
}

const schema = v.strictObject({
  interval: v.optional(integer(1), 10),
  byEpoch: v.optional(v.boolean(), false),
  ignoreLast: v.optional(v.boolean(), false),
  priority: priorityOption('VERY_LOW'),
});

/** For a logger's own schema, so that a misspelt option is reported with all the right ones. */
export const loggerEntries: Record<
  keyof LoggerOptions,
  v.OptionalSchema<v.AnySchema, undefined>
> = {
  interval: v.optional(v.any()),
  byEpoch: v.optional(v.any()),
  ignoreLast: v.optional(v.any()),
  priority: v.optional(v.any()),
};

/** The base of loggers: it calls {@link log} with the means of each window, on rank 0 only. */
export abstract class LoggerHook implements AnyHook {
  readonly priority: number;
  readonly #interval: number;
  readonly #byEpoch: boolean;
  readonly #ignoreLast: boolean;
  #window: LogWindow | undefined;
  #restored: Totals = {};
  /** The validation means that were logged last. */
  #logged: Record<string, number> = {};
  /** Runs logging work, and turns its failure into a warning. */
  protected safely!: LogSafely;

  constructor(options: LoggerOptions = {}) {
    const parsed = parseOptions(new.target.name, schema, options);
    this.priority = parsed.priority;
    this.#interval = parsed.interval;
    this.#byEpoch = parsed.byEpoch;
    this.#ignoreLast = parsed.ignoreLast;
  }

  /** Takes a training window's means or a validation pass's. The step is `context.iter`. */
  protected abstract log(values: LogValues, context: AnyContext): unknown;

  beforeRun(context: AnyContext): void {
    this.safely = safeLogging(this.constructor.name, (line) => context.logger.warn(line));
    this.#logged = context.valMetrics;
    if (context.rank > 0) return;
    this.#window = context.logBuffer.window();
    this.#window.totals = this.#restored;
    this.#restored = {};
  }

  afterTrainIter(context: AnyContext): Promise<void> | undefined {
    const count = this.#byEpoch ? context.innerIter : context.iter;
    return isEvery(count, this.#interval) ? this.#drain(context, false) : undefined;
  }

  async afterTrainEpoch(context: AnyContext): Promise<void> {
    if (this.#byEpoch || context.iter === context.maxIters)
      await this.#drain(context, this.#ignoreLast);
  }

  async afterValEpoch(context: AnyContext): Promise<void> {
    this.#logged = context.valMetrics;
    if (this.#window) await this.safely(() => this.log(context.valMetrics, context));
  }

  async afterRun(context: AnyContext): Promise<void> {
    // After a signal the window is in the checkpoint, and the resumed run finishes it.
    if (isSignal(context.stopReason) || !this.#window) return;
    const { iter, startIter, valMetrics, error } = context;
    if (iter > startIter) await this.#drain(context, this.#ignoreLast);
    // A hook has restored earlier weights. Sweeps compare runs by their last values, so log those
    // weights' metrics last.
    if (
      error === undefined &&
      Object.keys(valMetrics).length > 0 &&
      !isDeepStrictEqual(valMetrics, this.#logged)
    ) {
      await this.safely(() =>
        this.log(valMetrics, viewOf(context, { mode: 'val', iter: iter + 1 })),
      );
    }
  }

  saveState(): Totals {
    return this.#window?.totals ?? {};
  }

  loadState(totals: Totals): void {
    this.#restored = totals;
  }

  #drain(context: AnyContext, discard: boolean): Promise<void> | undefined {
    if (!this.#window) return undefined;
    return context.afterRead(this.#window.drain(), (means, moment) =>
      discard || Object.keys(means).length === 0
        ? undefined
        : this.safely(() => this.log(means, moment)),
    );
  }
}
