import * as tf from '@tensorflow/tfjs';
import type { AnyContext } from '../runner/context.js';

/**
 * Timings are assessed over a stretch at least this long, so that one slow moment does not count.
 */
const STRETCH = { iters: 10, seconds: 5 };
/** The shorter minimum for the last stretch of a run. */
const LAST_STRETCH = { iters: 5, seconds: 0.2 };
/** A delay of less than this per iteration is not reported, however quick the step is. */
const LEAST_SECONDS = 0.001;

/** Tracks where training time goes, and reports once if most of it is spent outside the steps. */
export class Bottleneck {
  #iters = 0;
  #seconds = 0;
  #dataSeconds = 0;
  /** The hooks' times at the start of the stretch. Unset until the first iteration is over. */
  #hookTimes: Map<string, number> | undefined;
  #hasSpoken = false;

  /** Call it after each iteration, with its time. */
  add(context: AnyContext, seconds: number): void {
    if (this.#hasSpoken) return;
    // The first iteration starts workers and compiles, so it is left out.
    if (this.#hookTimes) {
      this.#iters++;
      this.#seconds += seconds;
      this.#dataSeconds += context.dataTime;
      if (!this.#report(context, STRETCH)) return;
    }
    this.#iters = this.#seconds = this.#dataSeconds = 0;
    this.#hookTimes = new Map(context.hookTimes);
  }

  finish(context: AnyContext): void {
    if (!this.#hasSpoken) this.#report(context, LAST_STRETCH);
  }

  /** Says whether the stretch was long enough to be judged. */
  #report({ hookTimes, logger }: AnyContext, least: typeof STRETCH): boolean {
    if (this.#iters < least.iters || this.#seconds < least.seconds) return false;
    const report = (culprit: string, seconds: number, advice: string): void => {
      if (seconds <= Math.max(this.#seconds / 2, LEAST_SECONDS * this.#iters)) return;
      const share = Math.min(100, Math.round((100 * seconds) / this.#seconds));
      const each = Number(((1000 * seconds) / this.#iters).toPrecision(3));
      logger.info(
        `${culprit} takes ${share}% of the time, ${each} ms in each iteration. ${advice}`,
      );
      this.#hasSpoken = true;
    };
    report(
      'Waiting for data',
      this.#dataSeconds,
      'Make the batches in a dataLoader, or give that more workers',
    );
    // WebGPU's steps return at once, and their time shows in whichever hook reads a result first.
    for (const [name, total] of tf.getBackend() === 'webgpu' ? [] : hookTimes) {
      report(
        `The hook ${name}`,
        total - (this.#hookTimes?.get(name) ?? 0),
        'Do its work less often, and read tensors through afterRead',
      );
    }
    return true;
  }
}
