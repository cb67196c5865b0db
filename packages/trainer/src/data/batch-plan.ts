import { SidelogError } from '@pkg/shared/errors';
import { integer } from '@pkg/shared/options';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { randomStream } from '../step/random.js';
import type { Pass } from './source.js';

/** How samples are put into batches. */
export interface BatchOptions {
  /** The samples in a batch, on each rank. */
  batchSize: number;
  /** Takes a new order each epoch, drawn from the run's seed. */
  shuffle?: boolean;
  /** Leaves out an epoch's last batch if it is short. */
  dropLast?: boolean;
}

type Flag = v.OptionalSchema<v.BooleanSchema<undefined>, false>;

export const batchEntries: { batchSize: v.GenericSchema<number>; shuffle: Flag; dropLast: Flag } = {
  batchSize: integer(1),
  shuffle: v.optional(v.boolean(), false),
  dropLast: v.optional(v.boolean(), false),
};

/** The samples of one batch on one rank. */
export interface PlannedBatch {
  indexes: Int32Array;
  /** How many of them count in the loss and the metrics: all, or 0 for a filler sample. */
  size: number;
}

/** Says which samples go into each batch of a pass, on each rank. */
export class BatchPlan {
  readonly #samples: number;
  readonly #options: BatchOptions;

  /** @param owner The function that an error should name. */
  constructor(owner: string, samples: number, options: BatchOptions) {
    this.#samples = samples;
    this.#options = options;
    if (this.batchCount(1) === 0) {
      throw new SidelogError(
        'ERR_INVALID_DATA',
        `${owner}: dropLast leaves no batch, since there are only ${samples} samples and batchSize is ${options.batchSize}`,
      );
    }
  }

  batchCount(worldSize: number, dropLast: boolean | undefined = this.#options.dropLast): number {
    const batches = this.#samples / (this.#options.batchSize * worldSize);
    return dropLast ? Math.floor(batches) : Math.ceil(batches);
  }

  *batchesFrom(offset: number, pass: Pass): Generator<PlannedBatch> {
    const { epoch, seed, rank, worldSize, keepsOrder } = pass;
    const order = new Int32Array(this.#samples).map((_, index) => index);
    if (this.#options.shuffle && !keepsOrder)
      shuffle(order, randomStream(`${seed} shuffle ${epoch}`));
    // A global batch has `batchSize` samples for each rank, and each rank takes a slice of it.
    const stride = this.#options.batchSize * worldSize;
    const count = this.batchCount(worldSize, this.#options.dropLast && !keepsOrder);
    for (let index = offset; index < count; index++) {
      const whole = order.subarray(index * stride, (index + 1) * stride);
      const edge = (share: number): number => Math.ceil((whole.length * share) / worldSize);
      const mine = whole.slice(edge(rank), edge(rank + 1));
      // A rank with no sample must still take the step, so it gets a filler that does not count.
      yield { indexes: mine.length > 0 ? mine : whole.slice(0, 1), size: mine.length };
    }
  }
}

function shuffle(order: Int32Array, random: () => number): void {
  for (let last = order.length - 1; last > 0; last--) {
    tf.util.swap(order as unknown as number[], last, Math.floor(random() * (last + 1)));
  }
}
