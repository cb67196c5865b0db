import { availableParallelism } from 'node:os';
import { pathToFileURL } from 'node:url';
import { SidelogError } from '@pkg/shared/errors';
import { integer, parseOptions } from '@pkg/shared/options';
import { describe } from '@pkg/shared/text';
import type * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { BatchMemory } from './batch-memory.js';
import { type BatchOptions, BatchPlan, batchEntries } from './batch-plan.js';
import type { ColumnType, StackedColumn } from './columns.js';
import { inOrder } from './in-order.js';
import { LoaderPool } from './loader-pool.js';
import { type Pass, SeekableSource, type Sized } from './source.js';

/** The options that every loader takes. */
export interface PoolOptions extends BatchOptions {
  /** The threads that make batches. The default is the number of cores, up to 8. */
  workers?: number;
  /** The most batches that are made before they are needed. The default is `workers` + 2. */
  prefetch?: number;
}

/** The options of {@link dataLoader}. */
export interface DataLoaderOptions extends PoolOptions {
  /** What the module's default function is called with. Each worker gets a copy. */
  data?: unknown;
  /** The types of keys, such as `{ y: 'int32' }`. By default only integer arrays and bigints give `int32`. */
  dtypes?: Readonly<Record<string, ColumnType>>;
  /** The keys whose samples differ in length, each with the value that pads it. */
  pad?: Readonly<Record<string, number>>;
  /** The lengths to pad to. The default is the powers of two from 8. */
  padTo?: readonly number[];
}

type Count = v.OptionalSchema<v.GenericSchema<number>, undefined>;

export const poolEntries: typeof batchEntries & { workers: Count; prefetch: Count } = {
  ...batchEntries,
  workers: v.optional(integer(1, 256)),
  prefetch: v.optional(integer(1)),
};

const schema = v.strictObject({
  ...poolEntries,
  data: v.optional(v.unknown()),
  dtypes: v.optional(v.record(v.string(), v.picklist(['float32', 'int32']))),
  pad: v.optional(v.record(v.string(), v.number())),
  padTo: v.optional(v.pipe(v.array(integer(1)), v.nonEmpty('a list of lengths'))),
});

const MAX_DEFAULT_WORKERS = 8;

export function workersOf({ workers }: PoolOptions): number {
  return workers ?? Math.min(availableParallelism(), MAX_DEFAULT_WORKERS);
}

/**
 * Batches of a module's samples, made by worker threads ahead of the training. It is sharded across
 * ranks, and seeks on resume.
 *
 * @param module A path or URL. It exports `length` and `sample(index, { seed, epoch })`, or by
 * default a function of the option `data` that returns them.
 */
export async function dataLoader<Batch = Record<string, tf.Tensor>>(
  module: string | URL,
  options: DataLoaderOptions,
): Promise<DataLoader<Batch>> {
  const parsed = parseOptions('dataLoader', schema, options);
  if (parsed.padTo && !parsed.pad) {
    throw new SidelogError('ERR_INVALID_OPTION', 'dataLoader: padTo goes with pad');
  }
  if (typeof module !== 'string' && !(module instanceof URL)) {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `dataLoader: expected the path or URL of a module, since workers import it; got ${describe(module)}`,
    );
  }
  const isUrl = module instanceof URL || /^(file|data):/i.test(module);
  return DataLoader.open('dataLoader', isUrl ? new URL(module) : pathToFileURL(module), parsed);
}

/** What {@link dataLoader} gives. An idle one does not keep the process alive. */
export class DataLoader<Batch> extends SeekableSource<Batch> {
  /** The number of samples. */
  readonly length: number;
  readonly #pool: LoaderPool;
  readonly #plan: BatchPlan;
  readonly #prefetch: number;
  readonly #memory = new BatchMemory();

  private constructor(pool: LoaderPool, length: number, plan: BatchPlan, prefetch: number) {
    super();
    this.length = length;
    this.#pool = pool;
    this.#plan = plan;
    this.#prefetch = prefetch;
  }

  /** @param owner The function that errors should name. */
  static async open<Batch>(
    owner: string,
    module: URL,
    options: DataLoaderOptions,
  ): Promise<DataLoader<Batch>> {
    const { data, dtypes = {}, pad = {}, padTo } = options;
    const workers = workersOf(options);
    const { prefetch = workers + 2 } = options;
    const setup = {
      module: module.href,
      data,
      dtypes,
      pad,
      padTo: padTo?.toSorted((a, b) => a - b),
    };
    const pool = new LoaderPool(owner, setup, workers);
    try {
      const length = await pool.count();
      return new DataLoader(pool, length, new BatchPlan(owner, length, options), prefetch);
    } catch (error) {
      await pool.close();
      throw error;
    }
  }

  batchCount(worldSize: number): number {
    return this.#plan.batchCount(worldSize);
  }

  async *batchesFrom(offset: number, pass: Pass): AsyncGenerator<Sized<Batch>> {
    for await (const { batch, size } of inOrder(this.#requests(offset, pass), this.#prefetch))
      yield { batch: this.#memory.toTensors(batch) as Batch, size };
  }

  /** Ends the workers now, instead of after a minute with nothing to do. */
  close(): Promise<void> {
    return this.#pool.close();
  }

  *#requests(offset: number, pass: Pass): Generator<Promise<Sized<Record<string, StackedColumn>>>> {
    const { seed, epoch } = pass;
    for (const { indexes, size } of this.#plan.batchesFrom(offset, pass)) {
      const task = { indexes, seed, epoch, spare: this.#memory.take() };
      yield this.#pool.makeBatch(task).then((batch) => ({ batch, size }));
    }
  }
}
