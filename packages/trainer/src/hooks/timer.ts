import { parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';

const schema = v.strictObject({ priority: priorityOption('LOW') });

/** Logs each training iteration's `time`, and the `data_time` before its step, in seconds. */
export class TimerHook implements AnyHook {
  readonly priority: number;
  #startMs = 0;
  #dataMs = 0;

  constructor(options: HookOptions = {}) {
    this.priority = parseOptions('TimerHook', schema, options).priority;
  }

  beforeTrainEpoch(): void {
    this.#startMs = performance.now();
  }

  beforeTrainIter(): void {
    this.#dataMs = performance.now() - this.#startMs;
  }

  afterTrainIter({ logBuffer }: AnyContext): void {
    const now = performance.now();
    logBuffer.update({ time: (now - this.#startMs) / 1000, data_time: this.#dataMs / 1000 });
    this.#startMs = now;
  }

  afterValEpoch(): void {
    this.#startMs = performance.now();
  }
}
