import { SidelogError } from '@pkg/shared/errors';
import { modeOf } from '@pkg/shared/metrics';
import { describe } from '@pkg/shared/text';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import type { LogWindow, Totals } from '../runner/log-buffer.js';
import { nonNegative, text } from '../runner/schemas.js';

/** Which metric a hook judges the run by. */
export interface MonitorOptions {
  /**
   * A key of the validation means, or without validation of each epoch's training means. A suffix
   * of `/train` or `/val` chooses. Default `'loss'`.
   */
  monitor?: string;
  /** Which way is better. It is needed only if the key's name does not tell. */
  mode?: 'min' | 'max';
  /** The least change that counts as an improvement. Default 0. */
  minDelta?: number;
}

export const monitorEntries: {
  [Name in keyof MonitorOptions]-?: v.OptionalSchema<
    v.GenericSchema<NonNullable<MonitorOptions[Name]>>,
    undefined
  >;
} = {
  monitor: v.optional(text),
  mode: v.optional(v.picklist(['min', 'max'])),
  minDelta: v.optional(nonNegative),
};

export interface MonitorState {
  key: string;
  best: number | undefined;
  /** The checks since the last improvement. */
  stalled: number;
  totals: Totals;
  /** The iteration of the last check. */
  checkedAt?: number;
}

/** Follows one metric, for hooks that act when it improves or stalls. */
export class Monitor {
  readonly key: string;
  best: number | undefined;
  /** The checks since the last improvement. */
  stalled = 0;
  readonly #owner: string;
  readonly #source: string | undefined;
  readonly #sign: number;
  readonly #minDelta: number;
  #window: LogWindow | undefined;
  #checkedAt: number | undefined;
  #restored: MonitorState | undefined;

  constructor(owner: string, { monitor = 'loss', mode, minDelta = 0 }: MonitorOptions) {
    this.#owner = owner;
    this.#source = /\/(train|val)$/.exec(monitor)?.[1];
    this.key = this.#source ? monitor.slice(0, monitor.lastIndexOf('/')) : monitor;
    this.#minDelta = minDelta;
    const way = mode ?? modeOf(this.key);
    if (!way)
      throw this.#refuse(
        "needs mode: 'min' or 'max', since the name does not tell which is better",
      );
    this.#sign = way === 'max' ? 1 : -1;
  }

  /** Call it in `beforeRun`. */
  start({ validates, logBuffer }: AnyContext): void {
    if (this.#source === 'val' && !validates) throw this.#refuse('needs validation data');
    // A hook may go into several runs, and each starts afresh unless it is resumed.
    const { best, stalled = 0, totals = {}, checkedAt } = this.#restored ?? {};
    this.#restored = undefined;
    Object.assign(this, { best, stalled });
    this.#checkedAt = checkedAt;
    this.#window = validates && this.#source !== 'train' ? undefined : logBuffer.window();
    if (this.#window) this.#window.totals = totals;
  }

  /** Call it after both kinds of epoch. Says whether the metric improved, or nothing if it is not due. */
  async check(context: AnyContext): Promise<boolean | undefined> {
    if ((context.mode === 'train') !== (this.#window !== undefined)) return undefined;
    // A resumed run repeats a validation whose hooks did not all finish, and it must count only once.
    if (!this.#window && context.iter === this.#checkedAt) return undefined;
    const metrics = (await this.#window?.drain()) ?? context.valMetrics;
    // A resumed epoch may have had no batch left.
    if (this.#window && Object.keys(metrics).length === 0) return undefined;
    // Accept `val_loss` too, since that is what users of `model.fit` are used to.
    const key = this.#window || this.key in metrics ? this.key : this.key.replace(/^val_/, '');
    // A key that a hook added may differ between ranks, and all must decide alike.
    const [value] = context.gather(metrics[key]);
    if (typeof value !== 'number') {
      const keys = Object.keys(metrics).map(describe).join(', ');
      throw this.#refuse(
        `found no such ${context.mode} metric; there are ${keys}. A tensor counts only if it is a scalar, such as its mean()`,
      );
    }
    const improved =
      this.best === undefined
        ? !Number.isNaN(value)
        : this.#sign * (value - this.best) > this.#minDelta;
    this.#checkedAt = context.iter;
    if (improved) this.best = value;
    this.stalled = improved ? 0 : this.stalled + 1;
    return improved;
  }

  saveState(): MonitorState {
    const { key, best, stalled } = this;
    return { key, best, stalled, totals: this.#window?.totals ?? {}, checkedAt: this.#checkedAt };
  }

  loadState(state: MonitorState): void {
    if (state.key === this.key) this.#restored = state;
  }

  #refuse(fault: string): SidelogError {
    return new SidelogError(
      'ERR_INVALID_OPTION',
      `${this.#owner}: monitoring ${describe(this.key)} ${fault}`,
    );
  }
}
