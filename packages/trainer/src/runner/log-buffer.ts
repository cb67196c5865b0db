import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { BATCH_WEIGHT, checkBatchWeight } from '../step/batch-weight.js';
import { isScalar, release, retain } from '../step/tensors.js';
import { isPerplexity } from './perplexity.js';
import type { Picture } from './visualization-buffer.js';

/** How many values of a key {@link LogBuffer.mean} can look back on. */
const HISTORY = 1000;
/**
 * Values are read at least this often, which bounds the tensors held and how long a NaN goes
 * unnoticed.
 */
const MAX_UNREAD_ROWS = 200;
const HOST_BACKENDS = ['tensorflow', 'wasm'];

/** Means of numbers, and the newest of strings. */
export type LogValues = Record<string, number | string>;
/** For each key, the weighted sum of its values and the sum of the weights, or its newest string. */
export type Totals = Record<string, [sum: number, weight: number] | string>;

/** Everything logged since the window was last drained. Each logger has its own. */
export interface LogWindow {
  /** What has been read into the window, as plain data for a hook's `saveState`. */
  totals: Totals;
  /** Gives the weighted means and empties the window. */
  drain(): Promise<LogValues>;
}

/** Collects metrics. Tensors stay on the device until a mean is asked for. */
export interface LogBuffer {
  /** Adds numbers, scalar tensors (which stay the caller's) and strings. Anything else is skipped. */
  update(values: Record<string, unknown>, weight?: number): void;
  /** The weighted mean of each key's last `count` values, of 1,000 at most. */
  mean(count?: number): Promise<LogValues>;
  /** Opens a window, which may span any number of values. */
  window(): LogWindow;
  /** Offers a picture to `TensorBoardHook`, which logs each key's newest every `imageInterval`. */
  setImage(key: string, image: Picture): void;
  /** The newest picture of each key. */
  readonly images: ReadonlyMap<string, Picture>;
  /** How many tensors the buffer holds until they are read. */
  readonly heldTensors: number;
}

class TotalsWindow implements LogWindow {
  totals: Totals = {};
  readonly #buffer: MetricBuffer;

  constructor(buffer: MetricBuffer) {
    this.#buffer = buffer;
  }

  drain(): Promise<LogValues> {
    return this.#buffer.afterSettling(() => {
      const { totals } = this;
      this.totals = {};
      return meansOf(totals);
    });
  }
}

export function addTo(totals: Totals, key: string, value: number | string, weight: number): void {
  const total = totals[key];
  if (typeof value === 'string') totals[key] = value;
  else if (Array.isArray(total)) {
    const [sum, earlier] = total;
    total[1] += weight;
    // For a geometric mean too, the stored sum divided by the weight is the mean.
    total[0] = isPerplexity(key)
      ? total[1] * (sum / earlier) ** (earlier / total[1]) * value ** (weight / total[1])
      : sum + value * weight;
  } else totals[key] = [value * weight, weight];
}

export function meansOf(totals: Totals): LogValues {
  const means: LogValues = {};
  for (const key in totals) {
    const total = totals[key];
    means[key] = typeof total === 'string' ? total : total[0] / total[1];
  }
  return means;
}

interface Row {
  values: Record<string, unknown>;
  weight: number;
  /** The iteration that returned the values, if a training step did. */
  iter?: number;
}

/** The runner's side of a {@link LogBuffer}. */
export class MetricBuffer implements LogBuffer {
  readonly images: Map<string, Picture> = new Map();
  readonly #windows: TotalsWindow[] = [];
  readonly #history = new Map<string, [value: number | string, weight: number][]>();
  #unread: Row[] = [];
  /** Tensors that have been read, but that later hooks of the same iteration may still use. */
  #spent: tf.Tensor[] = [];
  /** The newest read. Reads overlap, and are recorded in order. */
  #settled: Promise<unknown> = Promise.resolve();
  /** The first value read that must end the run, as an error. */
  #fault: unknown;

  get heldTensors(): number {
    const unread = this.#unread.flatMap(({ values }) => Object.values(values).filter(isScalar));
    return unread.length + this.#spent.length;
  }

  update(values: Record<string, unknown>, weight = 1): void {
    const copies: Row['values'] = {};
    for (const key in values)
      copies[key] = isScalar(values[key]) ? retain(values[key]) : values[key];
    this.adopt(copies, weight);
  }

  /** Like {@link update}, but the scalar tensors become the buffer's to dispose of. */
  adopt(values: Row['values'], weight: number, iter?: number): void {
    this.#unread.push({ values, weight, iter });
  }

  setImage(key: string, image: Picture): void {
    release(this.images.get(key));
    this.images.set(key, retain(image));
  }

  window(): LogWindow {
    const window = new TotalsWindow(this);
    this.#windows.push(window);
    return window;
  }

  async mean(count: number = HISTORY): Promise<LogValues> {
    if (!(Number.isInteger(count) && count >= 1 && count <= HISTORY)) {
      throw new SidelogError(
        'ERR_INVALID_ARGUMENT',
        `logBuffer.mean() takes a count from 1 to ${HISTORY}, got ${count}; a window() spans any number`,
      );
    }
    return this.afterSettling(() => {
      const totals: Totals = {};
      for (const [key, history] of this.#history) {
        for (const [value, weight] of history.slice(-count)) addTo(totals, key, value, weight);
      }
      return meansOf(totals);
    });
  }

  /** Reads every value that is still on the device. */
  settle(): Promise<void> {
    return this.afterSettling(() => {});
  }

  /** Calls `look` when every value so far has been read and recorded, and no later one has. */
  afterSettling<Result>(look: () => Result): Promise<Result> {
    const rows = this.#unread;
    this.#unread = [];
    const result = Promise.all([this.#read(rows), this.#settled]).then(([numbers]) => {
      let next = 0;
      for (const { values, weight, iter } of rows) {
        const read: Row['values'] = {};
        for (const key in values)
          read[key] = isScalar(values[key]) ? numbers[next++][0] : values[key];
        if (iter !== undefined) this.#checkLoss(read.loss, iter);
        this.#recordRow(read, weight);
      }
      return look();
    });
    this.#settled = result.catch(() => {});
    return result;
  }

  /**
   * Ends an iteration. Throws if a training loss that has been read was NaN or infinite.
   *
   * @param follow Called with the read that starts when too many values are unread. Its result is
   * awaited.
   */
  async endIter(follow = (reading: Promise<void>): unknown => reading): Promise<void> {
    if (this.#unread.length >= MAX_UNREAD_ROWS) await follow(this.settle());
    for (const tensor of this.#spent.splice(0)) tensor.dispose();
    if (this.#fault) throw this.#fault;
  }

  /** Throws if any training loss so far was NaN or infinite. */
  async assertFinite(): Promise<void> {
    await this.settle();
    await this.endIter();
  }

  dispose(): void {
    const unread = this.#unread.splice(0).flatMap(({ values }) => Object.values(values));
    const held = [...unread.filter(isScalar), ...this.#spent.splice(0), ...this.images.values()];
    held.forEach(release);
  }

  /** Asks for all the rows' tensors at once, which on XLA makes them one read. */
  #read(rows: Row[]): tf.TypedArray[] | Promise<tf.TypedArray[]> {
    const tensors: tf.Tensor[] = [];
    for (const { values } of rows) {
      for (const key in values) if (isScalar(values[key])) tensors.push(values[key]);
    }
    this.#spent.push(...tensors);
    // On these backends a read never waits, and the promises would cost more than the read itself.
    return HOST_BACKENDS.includes(tf.getBackend())
      ? tensors.map((tensor) => tensor.dataSync())
      : Promise.all(tensors.map((tensor) => tensor.data()));
  }

  /**
   * Records a row that has been read. Its weight is the batch's size, unless the step returned a
   * `batchWeight`.
   */
  #recordRow({ [BATCH_WEIGHT]: own, ...values }: Row['values'], size: number): void {
    if (size === 0) return;
    let weight = size;
    try {
      if (own !== undefined) weight = checkBatchWeight(own);
    } catch (error) {
      this.#fault ??= error;
    }
    for (const key in weight > 0 ? values : {}) {
      const value = values[key];
      if (typeof value === 'number' || typeof value === 'string') this.#record(key, value, weight);
    }
  }

  #record(key: string, value: number | string, weight: number): void {
    for (const { totals } of this.#windows) addTo(totals, key, value, weight);
    const history = this.#history.get(key);
    if (!history) this.#history.set(key, [[value, weight]]);
    else if (history.push([value, weight]) === 2 * HISTORY) history.splice(0, HISTORY);
  }

  #checkLoss(loss: unknown, iter: number): void {
    if (typeof loss !== 'number' || Number.isFinite(loss)) return;
    this.#fault ??= new SidelogError(
      'ERR_NOT_FINITE',
      `The loss was ${loss} at iteration ${iter}, and no checkpoint was saved after that. ` +
        'Check the data, lower the learning rate or set clipNorm',
    );
  }
}
