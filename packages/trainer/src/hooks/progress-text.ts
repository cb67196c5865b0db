import { isPerformance } from '@pkg/shared/performance-keys';
import type { AnyContext } from '../runner/context.js';
import type { LogValues } from '../runner/log-buffer.js';

/** Tells how far a run has come and how long it has left, from its pace since its first iteration. */
export class Pace {
  #first: { done: number; ms: number } | undefined;

  /** Call it after each iteration. The first one is left out, being the slowest by far. */
  tick(context: AnyContext): void {
    this.#first ??= { done: shareDone(context), ms: performance.now() };
  }

  /** The time left as `h:mm:ss`, if it can be told yet. */
  eta(context: AnyContext): string | undefined {
    const done = shareDone(context);
    if (!this.#first || done <= this.#first.done) return undefined;
    const left = ((performance.now() - this.#first.ms) * (1 - done)) / (done - this.#first.done);
    const clock = new Date(left % 3_600_000).toISOString().slice(13, 19);
    return `${Math.floor(left / 3_600_000)}${clock}`;
  }
}

/** From 0 to 1: by iterations if their number is known, else by epochs. */
export function shareDone({ iter, maxIters, epoch, maxEpochs = 1 }: AnyContext): number {
  return maxIters ? iter / maxIters : epoch / maxEpochs;
}

/** Such as `epoch 2/5  iter 1200/4690`. */
export function position({ epoch, maxEpochs, iter, maxIters }: AnyContext): string {
  const outOf = (limit: number | undefined): string => (limit ? `/${limit}` : '');
  return `epoch ${epoch + 1}${outOf(maxEpochs)}  iter ${iter}${outOf(maxIters)}`;
}

/** Such as `loss 0.3127  accuracy 0.9062`. */
export function listValues(values: Partial<LogValues>): string {
  return Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .map(
      ([key, value]) =>
        `${key} ${typeof value === 'number' ? Number(value.toPrecision(4)) : value}`,
    )
    .join('  ');
}

/** The values that say how well the model does, without those that say how the machine does. */
export function metricsIn(values: LogValues): LogValues {
  return Object.fromEntries(
    Object.entries(values).filter(
      ([key]) => key !== 'time' && key !== 'data_time' && !isPerformance(key),
    ),
  );
}
