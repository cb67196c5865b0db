import * as tf from '@tensorflow/tfjs';
import { lend, takeBack } from '../backend/loans.js';
import { lazyBackend } from '../trace/lazy/lazy-backend.js';
import type { StackedColumn } from './columns.js';

/**
 * Turns a loader's batches into tensors, and keeps their shared memory for the workers to refill.
 * With new memory for each batch, the training thread would need a full garbage collection every
 * few batches.
 */
export class BatchMemory {
  /** The blocks of each batch that has been made into tensors, oldest first. */
  readonly #used: SharedArrayBuffer[][] = [];

  /**
   * The blocks for a worker to fill with one batch. The list is empty if none are free yet. Returns
   * `undefined` if memory cannot be reused on this backend.
   */
  take(): SharedArrayBuffer[] | undefined {
    if (!copiesValues()) return undefined;
    return this.#used[0]?.every(takeBack) ? this.#used.shift() : [];
  }

  toTensors(columns: Record<string, StackedColumn>): Record<string, unknown> {
    const batch: Record<string, unknown> = {};
    const blocks: SharedArrayBuffer[] = [];
    for (const [key, column] of Object.entries(columns)) {
      if (!Array.isArray(column) && column.data.buffer instanceof SharedArrayBuffer) {
        blocks.push(column.data.buffer);
        lend(column.data.buffer);
      }
      batch[key] = Array.isArray(column) ? column : tf.tensor(column.data, column.shape);
    }
    // The program may have changed its backend since the batch was asked for.
    if (blocks.length > 0 && copiesValues()) this.#used.push(blocks);
    return batch;
  }
}

/**
 * Whether the backend copies the array that a tensor is made from. The other backends keep the
 * array itself and return it when the tensor is read, so it must never be refilled.
 */
function copiesValues(): boolean {
  return lazyBackend() !== undefined || tf.getBackend() === 'wasm';
}
