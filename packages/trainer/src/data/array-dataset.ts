import { SidelogError } from '@pkg/shared/errors';
import { parseOptions } from '@pkg/shared/options';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { lazyBackend } from '../trace/lazy/lazy-backend.js';
import { type BatchOptions, BatchPlan, batchEntries } from './batch-plan.js';
import { ARRAYS, type ColumnType, defaultTypeOf, type NumberArray } from './columns.js';
import { type Pass, SeekableSource, type Sized } from './source.js';

/** Samples along the first axis: a tensor, or flat row-major data, which is not copied. */
export type Column =
  | tf.Tensor
  | {
      data: NumberArray;
      shape: readonly number[];
      /** The default is `int32` for an integer array, else `float32`. */
      dtype?: ColumnType;
    };

/** The options of {@link arrayDataset}. */
export type ArrayDatasetOptions = BatchOptions;

const schema = v.strictObject(batchEntries);

/** Batches are gathered here, since reused memory is several times quicker to fill than new. */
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
  readonly #plan: BatchPlan;

  constructor(columns: Record<string, Column>, options: BatchOptions) {
    super();
    this.#columns = Object.entries(columns ?? {});
    this.#plan = new BatchPlan('arrayDataset', countSamples(this.#columns), options);
  }

  batchCount(worldSize: number): number {
    return this.#plan.batchCount(worldSize);
  }

  *batchesFrom(offset: number, pass: Pass): Generator<Sized<Batch>> {
    for (const { indexes, size } of this.#plan.batchesFrom(offset, pass)) {
      const tensors = this.#columns.map(([key, column]) => [key, gather(column, indexes)]);
      yield { batch: Object.fromEntries(tensors), size };
    }
  }
}

function gather(column: Column, rows: Int32Array): tf.Tensor {
  if (column instanceof tf.Tensor) return tf.tidy(() => tf.gather(column, rows));
  const { data, shape } = column;
  const dtype = column.dtype ?? defaultTypeOf(data);
  const width = data.length / shape[0];
  const length = rows.length * width;
  const values = new ARRAYS[dtype](memoryFor(4 * length), 0, length);
  rows.forEach((row, index) => {
    const range = [row * width, (row + 1) * width] as const;
    values.set('subarray' in data ? data.subarray(...range) : data.slice(...range), index * width);
  });
  return tf.tensor(values, [rows.length, ...shape.slice(1)], dtype);
}

/** A lazy backend copies a tensor's values at once, so there one array serves every batch. */
function memoryFor(byteLength: number): ArrayBuffer {
  if (!lazyBackend()) return new ArrayBuffer(byteLength);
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
