import { parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';

const schema = v.strictObject({ priority: priorityOption('LOW') });

/** Logs each training iteration's `time`, and the `data_time` that it waited for its batch, in seconds. */
export class TimerHook implements AnyHook {
  readonly priority: number;
  #startMs = 0;

  constructor(options: HookOptions = {}) {
    this.priority = parseOptions('TimerHook', schema, options).priority;
  }

  beforeTrainEpoch(): void {
    this.#startMs = performance.now();
  }

  afterTrainIter({ logBuffer, dataTime }: AnyContext): void {
    const now = performance.now();
    logBuffer.update({ time: (now - this.#startMs) / 1000, data_time: dataTime });
    this.#startMs = now;
  }

  afterValEpoch(): void {
    this.#startMs = performance.now();
  }
}
