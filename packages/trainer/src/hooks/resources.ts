import { parseOptions } from '@pkg/shared/options';
import { PERFORMANCE } from '@pkg/shared/performance-keys';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';
import { CardMemory } from './card-memory.js';

/** Memory and CPU are measured at most this often. */
const MEASURE_MS = 1000;
/** Tensors are counted once in this many iterations. */
const COUNT_ITERS = 5;
/**
 * A count that has risen this many times and never fallen is a leak. Prefetching can explain fewer
 * rises.
 */
const LEAK_RISES = 6;

const schema = v.strictObject({ priority: priorityOption('LOW') });

/** The tensors at an iteration. */
interface Count {
  iter: number;
  tensors: number;
}

/** Logs the process's memory and CPU, the number of tensors and the card's memory. Warns of a leak. */
export class ResourceHook implements AnyHook {
  readonly priority: number;
  #card: CardMemory | undefined;
  #measured = { ms: 0, cpuMicros: 0 };
  #dueMs = 0;
  /** The counts at which the number of tensors has risen since it last fell. */
  #rises: Count[] = [];
  #hasWarned = false;

  constructor(options: HookOptions = {}) {
    this.priority = parseOptions('ResourceHook', schema, options).priority;
  }

  beforeRun({ rank }: AnyContext): void {
    this.#card = rank === 0 ? new CardMemory() : undefined;
    this.#measured = { ms: performance.now(), cpuMicros: cpuMicros() };
    this.#dueMs = 0;
    this.#rises = [];
    this.#hasWarned = false;
  }

  afterTrainIter(context: AnyContext): void {
    const ms = performance.now();
    if (ms >= this.#dueMs || context.iter === context.maxIters) this.#measure(context, ms);
    if (!this.#hasWarned && context.iter % COUNT_ITERS === 0) this.#lookForLeak(context);
  }

  afterRun(): void {
    this.#card?.close();
  }

  #measure({ logBuffer }: AnyContext, ms: number): void {
    const earlier = this.#measured;
    this.#measured = { ms, cpuMicros: cpuMicros() };
    this.#dueMs = ms + MEASURE_MS;
    const cpuMs = (this.#measured.cpuMicros - earlier.cpuMicros) / 1000;
    logBuffer.update({
      [PERFORMANCE.memory]: process.memoryUsage.rss() / 2 ** 20,
      [PERFORMANCE.cpu]: ms > earlier.ms ? (100 * cpuMs) / (ms - earlier.ms) : undefined,
      [PERFORMANCE.tensors]: tf.engine().state.numTensors - logBuffer.heldTensors,
      [PERFORMANCE.gpuMemory]: this.#card?.used,
    });
  }

  #lookForLeak({ iter, logBuffer, logger }: AnyContext): void {
    const { state, registeredVariables } = tf.engine();
    // An optimizer makes variables whenever a layer is unfrozen, and those are not a leak.
    const tensors =
      state.numTensors - logBuffer.heldTensors - Object.keys(registeredVariables).length;
    const last = this.#rises.at(-1);
    if (last && tensors < last.tensors) this.#rises = [];
    if (tensors !== last?.tensors) this.#rises.push({ iter, tensors });
    if (this.#rises.length <= LEAK_RISES) return;
    const [first] = this.#rises;
    this.#hasWarned = true;
    logger.warn(
      `Tensors are leaking: there are ${tensors - first.tensors} more than ${iter - first.iter} iterations ago. ` +
        'Make those of hooks and data sources inside tf.tidy, or dispose of them',
    );
  }
}

function cpuMicros(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}
