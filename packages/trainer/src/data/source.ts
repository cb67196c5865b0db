import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { outline, tensorsIn } from '../step/tensors.js';
import { inOrder } from './in-order.js';
import { LOOK_AHEAD } from './look-ahead.js';

/** Says which pass over the data is wanted, and by whom. */
export interface Pass {
  /** How many passes came before. It differs from the run's epoch only under `stepsPerEpoch`. */
  readonly epoch: number;
  readonly seed: number;
  readonly rank: number;
  readonly worldSize: number;
  /** Asks a seekable source for all of its samples in order: no shuffling, and no `dropLast`. */
  readonly keepsOrder?: boolean;
}

/** A batch with the number of its samples that count. */
export interface Sized<Batch> {
  batch: Batch;
  size: number;
}

/** Data that can start a pass at any batch, as `arrayDataset` does. */
export abstract class SeekableSource<Batch> {
  /** The batches in a pass, which is the same on every rank. */
  abstract batchCount(worldSize: number): number;
  /** One rank's batches of a pass, without the first `offset`. */
  abstract batchesFrom(
    offset: number,
    pass: Pass,
  ): Iterable<Sized<Batch>> | AsyncIterable<Sized<Batch>>;

  /** One whole pass with a new seed, for a loop of your own. You must dispose of the batches. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Batch, void> {
    const pass = { epoch: 0, seed: Math.floor(Math.random() * 2 ** 32), rank: 0, worldSize: 1 };
    for await (const { batch } of this.batchesFrom(0, pass)) yield batch;
  }
}

/** The same source with shuffling and `dropLast` turned off. Only a seekable source can be told that. */
export function unshuffled<Batch>(source: DataSource<Batch>): DataSource<Batch> {
  if (!(source instanceof SeekableSource)) return source;
  const shuffling = source;
  return new (class extends SeekableSource<Batch> {
    batchCount = (worldSize: number): number => shuffling.batchCount(worldSize);
    batchesFrom: SeekableSource<Batch>['batchesFrom'] = (offset, pass) =>
      shuffling.batchesFrom(offset, { ...pass, keepsOrder: true });
  })();
}

type Batches<Batch> =
  | Iterable<Batch | Promise<Batch>>
  | AsyncIterable<Batch>
  // A dataset's element type does not follow `batch()`, so it says nothing of the batch.
  | tf.data.Dataset<tf.TensorContainer>;

/** Batches, or a function that gives each pass's batches. */
export type DataSource<Batch> =
  | SeekableSource<Batch>
  | Batches<Batch>
  | ((pass: Pass) => Batches<Batch> | Promise<Batches<Batch>>);

/** The number of batches in a pass, if it can be known beforehand. */
export function lengthOf(source: DataSource<unknown>, worldSize: number): number | undefined {
  if (source instanceof SeekableSource) return source.batchCount(worldSize);
  // Other data may be longer on another rank.
  if (worldSize > 1) return undefined;
  if (Array.isArray(source)) return source.length;
  return source instanceof tf.data.Dataset && Number.isFinite(source.size)
    ? source.size
    : undefined;
}

/** Whether the data is known never to end, as after a dataset's `repeat()`. */
export function isEndless(source: DataSource<unknown> | undefined): boolean {
  return source instanceof tf.data.Dataset && source.size === Number.POSITIVE_INFINITY;
}

/** The names of the classes of a source such as an `imageFolder`, or of a run's metadata. */
export function classesOf(holder: unknown): readonly string[] | undefined {
  const { classes } = Object(holder);
  const areNames = Array.isArray(classes) && classes.every((name) => typeof name === 'string');
  return areNames ? classes : undefined;
}

/** Receives the batches that a pass makes but does not yield. */
interface UnusedBatches {
  /** Gets each batch before the offset. */
  skip(batch: unknown): void;
  /** Gets each batch that was still being prefetched when the pass was left. */
  discard(batch: unknown): void;
}

/** Starts a pass at the batch `offset`. Data that cannot seek is replayed up to there. */
export async function* openPass(
  source: DataSource<unknown>,
  pass: Pass,
  offset: number,
  { skip, discard }: UnusedBatches,
): AsyncGenerator<Sized<unknown>, void> {
  if (source instanceof SeekableSource) return yield* source.batchesFrom(offset, pass);
  let index = 0;
  const batches = typeof source === 'function' ? await source(pass) : source;
  for await (const batch of iterate(batches, discard)) {
    if (index++ < offset) skip(batch);
    else yield { batch, size: sizeOf(batch) };
  }
}

function iterate(
  batches: Batches<unknown>,
  discard: UnusedBatches['discard'],
): AsyncIterable<unknown> {
  if (batches instanceof tf.data.Dataset) return iterateDataset(batches);
  if (batches instanceof SeekableSource) {
    // Iterating it would ignore the run's seed and the rank.
    const message = 'Pass a loader or an arrayDataset itself, not a function that returns it';
    throw new SidelogError('ERR_INVALID_DATA', message);
  }
  if (Symbol.asyncIterator in Object(batches)) return batches as AsyncIterable<unknown>;
  if (Symbol.iterator in Object(batches))
    return inOrder(batches as Iterable<unknown>, LOOK_AHEAD, discard);
  throw notData('Data', batches);
}

/** Whether a value has one of the forms of a {@link DataSource}. */
export function isSource(value: unknown): boolean {
  return (
    isDataset(value) ||
    typeof value === 'function' ||
    Symbol.iterator in Object(value) ||
    Symbol.asyncIterator in Object(value)
  );
}

/** Whether a value is a source that could never be meant as a batch. */
export function isDataset(value: unknown): boolean {
  return value instanceof SeekableSource || value instanceof tf.data.Dataset;
}

/** @param what Such as `The validation data`. */
export function notData(what: string, given: unknown): SidelogError {
  const batchHint = tensorsIn(given).length > 0 ? '; put a single batch in a list' : '';
  const hint = given instanceof Promise ? '; await it first' : batchHint;
  return new SidelogError(
    'ERR_INVALID_DATA',
    `${what} must be an arrayDataset, a loader, an iterable, a tf.data.Dataset or a function that returns one of the last two; got ${outline(given)}${hint}`,
  );
}

async function* iterateDataset(dataset: tf.data.Dataset<tf.TensorContainer>): AsyncGenerator {
  const iterator = await dataset.iterator();
  for (let next = await iterator.next(); !next.done; next = await iterator.next()) yield next.value;
}

/** A batch's size is the first axis of its first tensor that is not a scalar. */
function sizeOf(batch: unknown): number {
  return tensorsIn(batch).find(({ rank }) => rank > 0)?.shape[0] ?? 1;
}
