import { parseOptions } from '@pkg/shared/options';
import { PERFORMANCE } from '@pkg/shared/performance-keys';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';
import { Bottleneck } from './bottleneck.js';

const schema = v.strictObject({ priority: priorityOption('LOW') });

/**
 * Logs each training iteration's `time`, how that splits into data, compute and hooks, and the
 * samples a second. It says so in a line if the data or one hook takes most of the time.
 */
export class TimerHook implements AnyHook {
  readonly priority: number;
  readonly trainingOnly = true;
  #startMs = 0;
  #bottleneck = new Bottleneck();

  constructor(options: HookOptions = {}) {
    this.priority = parseOptions('TimerHook', schema, options).priority;
  }

  beforeRun(): void {
    this.#bottleneck = new Bottleneck();
  }

  beforeTrainEpoch(): void {
    this.#startMs = performance.now();
  }

  afterTrainIter(context: AnyContext): void {
    const { logBuffer, dataTime, computeTime, batchSize, worldSize } = context;
    const now = performance.now();
    const time = (now - this.#startMs) / 1000;
    this.#startMs = now;
    logBuffer.update({
      time,
      data_time: dataTime,
      [PERFORMANCE.dataMs]: 1000 * dataTime,
      [PERFORMANCE.computeMs]: 1000 * computeTime,
      [PERFORMANCE.hooksMs]: 1000 * Math.max(0, time - dataTime - computeTime),
    });
    // Each rate is weighted by its time, so that their mean is the total samples over the total
    // time.
    logBuffer.update({ [PERFORMANCE.sampleRate]: (batchSize * worldSize) / time }, time);
    this.#bottleneck.add(context, time);
  }

  afterValEpoch(): void {
    this.#startMs = performance.now();
  }

  afterTrain(context: AnyContext): void {
    this.#bottleneck.finish(context);
  }
}
