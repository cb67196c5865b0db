// A loader's worker. It opens the user's module once, and then makes one batch at a time.
import { messageOf } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import { move, transferableSymbol, valueSymbol, workerData } from 'piscina';
import seedrandom from 'seedrandom';
import type { StackedColumn } from '../columns.js';
import type { Samples } from '../samples.js';
import { Stack, type Stacking } from './stack.js';

/** What every worker of a loader is given. */
export interface Setup extends Stacking {
  readonly module: string;
  readonly data: unknown;
}

/** Asks for one batch. */
export interface Task {
  readonly indexes: Int32Array;
  readonly seed: number;
  readonly epoch: number;
  /** Blocks of shared memory to fill. If this is absent, the batch must not use shared memory. */
  readonly spare: SharedArrayBuffer[] | undefined;
}

/** A batch, or the index and the error of the sample that failed. */
export type Answer =
  | { columns: Record<string, StackedColumn> }
  | { index: number; message: string; stack: string | undefined };

const setup: Setup = workerData;
let opening: Promise<Samples> | undefined;

/** The number of samples. */
export async function count(): Promise<number> {
  return (await open()).length;
}

export default async function makeBatch({ indexes, seed, epoch, spare }: Task): Promise<Answer> {
  const samples = await open();
  const stack = new Stack(indexes.length, setup, spare);
  for (const index of indexes) {
    // Samples are made one after another, so each has `Math.random` to itself across its awaits.
    const stream = seedrandom.alea(`${seed} sample ${epoch} ${index}`);
    Math.random = stream;
    try {
      stack.add(await samples.sample(index, { epoch, seed: stream.int32() >>> 0 }));
    } catch (error) {
      return { index, message: messageOf(error), stack: (error as Partial<Error>)?.stack };
    }
  }
  const columns = stack.finish();
  const buffers = Object.values(columns).flatMap((column) =>
    !Array.isArray(column) && column.data.buffer instanceof ArrayBuffer ? column.data.buffer : [],
  );
  return move({ [transferableSymbol]: buffers, [valueSymbol]: { columns } }) as never;
}

function open(): Promise<Samples> {
  opening ??= importSamples();
  return opening;
}

async function importSamples(): Promise<Samples> {
  // Random draws while the module loads, as for a split, must be the same in all workers.
  Math.random = seedrandom.alea('open');
  const exported = await import(setup.module);
  const given = exported.default ?? exported;
  const samples = typeof given === 'function' ? await given(setup.data) : given;
  const { length, sample } = Object(samples);
  if (Number.isInteger(length) && length > 0 && length < 2 ** 31 && typeof sample === 'function')
    return samples;
  throw new Error(
    'it must export a length of at least 1 and sample(index), or by default a function that ' +
      `returns them; got ${describe({ length, sample })}`,
  );
}
