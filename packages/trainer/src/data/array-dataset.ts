import { SidelogError } from '@pkg/shared/errors';
import { integer, parseOptions } from '@pkg/shared/options';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { randomStream } from '../step/random.js';
import { runsAhead } from '../trace/lazy/lazy-backend.js';
import { type Pass, SeekableSource, type Sized } from './source.js';

type NumberArray = readonly number[] | Exclude<NodeJS.TypedArray, BigInt64Array | BigUint64Array>;

/** Samples along the first axis: a tensor, or flat row-major data, which is not copied. */
export type Column =
  | tf.Tensor
  | {
      data: NumberArray;
      shape: readonly number[];
      /** The default is `int32` for an integer array, else `float32`. */
      dtype?: 'float32' | 'int32';
    };

/** The options of {@link arrayDataset}. */
export interface ArrayDatasetOptions {
  /** The samples in a batch, on each rank. */
  batchSize: number;
  /** Takes a new order each epoch, drawn from the run's seed. */
  shuffle?: boolean;
  /** Leaves out an epoch's last batch if it is short. */
  dropLast?: boolean;
}

const schema = v.strictObject({
  batchSize: integer(1),
  shuffle: v.optional(v.boolean(), false),
  dropLast: v.optional(v.boolean(), false),
});

/** Memory that has been used before is several times quicker to fill. */
let scratch = new ArrayBuffer(0);

/** Batches of samples that are held in memory. It is sharded across ranks, and seeks on resume. */
export function arrayDataset<Key extends string>(
  columns: Record<Key, Column>,
  options: ArrayDatasetOptions,
): SeekableSource<Record<Key, tf.Tensor>> {
  return new ArrayDataset(columns, parseOptions('arrayDataset', schema, options));
}

class ArrayDataset<Batch> extends SeekableSource<Batch> {
  readonly #columns: [string, Column][];
  readonly #options: Required<ArrayDatasetOptions>;
  readonly #samples: number;

  constructor(columns: Record<string, Column>, options: Required<ArrayDatasetOptions>) {
    super();
    this.#columns = Object.entries(columns ?? {});
    this.#options = options;
    this.#samples = countSamples(this.#columns);
    if (this.batchCount(1) === 0) {
      throw refuse(
        `dropLast leaves no batch, since there are only ${this.#samples} samples and batchSize is ${options.batchSize}`,
      );
    }
  }

  batchCount(worldSize: number): number {
    const { batchSize, dropLast } = this.#options;
    return (dropLast ? Math.floor : Math.ceil)(this.#samples / (batchSize * worldSize));
  }

  *batchesFrom(offset: number, { epoch, seed, rank, worldSize }: Pass): Generator<Sized<Batch>> {
    const order = new Int32Array(this.#samples).map((_, index) => index);
    if (this.#options.shuffle) shuffle(order, randomStream(`${seed} shuffle ${epoch}`));
    // The ranks share out what would be one batch for a single process.
    const stride = this.#options.batchSize * worldSize;
    for (let index = offset; index < this.batchCount(worldSize); index++) {
      const whole = order.subarray(index * stride, (index + 1) * stride);
      const edge = (share: number): number => Math.ceil((whole.length * share) / worldSize);
      const mine = whole.slice(edge(rank), edge(rank + 1));
      // A rank that is left with no sample still takes the step, on one that does not count.
      const rows = mine.length > 0 ? mine : whole.slice(0, 1);
      const tensors = this.#columns.map(([key, column]) => [key, gather(column, rows)]);
      yield { batch: Object.fromEntries(tensors), size: mine.length };
    }
  }
}

function shuffle(order: Int32Array, random: () => number): void {
  for (let last = order.length - 1; last > 0; last--) {
    tf.util.swap(order as unknown as number[], last, Math.floor(random() * (last + 1)));
  }
}

function gather(column: Column, rows: Int32Array): tf.Tensor {
  if (column instanceof tf.Tensor) return tf.tidy(() => tf.gather(column, rows));
  const { data, shape } = column;
  const isFloat =
    Array.isArray(data) || data instanceof Float32Array || data instanceof Float64Array;
  const dtype = column.dtype ?? (isFloat ? 'float32' : 'int32');
  const width = data.length / shape[0];
  const length = rows.length * width;
  const values = new (dtype === 'int32' ? Int32Array : Float32Array)(
    memoryFor(4 * length),
    0,
    length,
  );
  rows.forEach((row, index) => {
    const range = [row * width, (row + 1) * width] as const;
    values.set('subarray' in data ? data.subarray(...range) : data.slice(...range), index * width);
  });
  return tf.tensor(values, [rows.length, ...shape.slice(1)], dtype);
}

/** XLA copies a tensor's values at once, so there one array serves every batch. */
function memoryFor(byteLength: number): ArrayBuffer {
  if (!runsAhead()) return new ArrayBuffer(byteLength);
  if (scratch.byteLength < byteLength) scratch = new ArrayBuffer(byteLength);
  return scratch;
}

function refuse(fault: string): SidelogError {
  return new SidelogError('ERR_INVALID_DATA', `arrayDataset: ${fault}`);
}

function countSamples(columns: [string, Column][]): number {
  if (columns.length === 0) throw refuse('expected at least one column, such as { x, y }');
  for (const [key, column] of columns) {
    const length = column instanceof tf.Tensor ? column.size : column?.data?.length;
    if (length === undefined || !Array.isArray(column.shape) || column.shape.length === 0) {
      throw refuse(`${describe(key)} must be { data, shape } or a tensor, got ${describe(column)}`);
    }
    if (length !== tf.util.sizeFromShape(column.shape)) {
      const hint =
        'data' in column && Array.isArray(Reflect.get(column.data, 0)) ? '; flatten its rows' : '';
      throw refuse(
        `${describe(key)} has ${length} values, which is not the shape [${column.shape}]${hint}`,
      );
    }
  }
  const counts = columns.map(([, { shape }]) => shape[0]);
  if (counts.some((count) => count === 0 || count !== counts[0])) {
    const found = columns.map(([key], index) => `${describe(key)} has ${counts[index]}`);
    throw refuse(`columns need the same number of samples, above 0, but ${found.join(', ')}`);
  }
  return counts[0];
}
