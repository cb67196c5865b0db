import { types } from 'node:util';
import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import { isPlainObject } from '../step/tensors.js';
import { copyArray, copyOut } from './copies.js';

interface StoredTensor {
  $tensor: tf.DataType;
  shape: number[];
  values: tf.TypedArray;
}

/** A deep copy that can cross threads, with its tensors read. `owner` is for the error message. */
export async function toPlain(state: unknown, owner: string): Promise<unknown> {
  const reads: Promise<unknown>[] = [];
  const plain = mapLeaves(state, (leaf) => {
    if (leaf instanceof tf.Tensor) {
      const stored: Partial<StoredTensor> = { $tensor: leaf.dtype, shape: leaf.shape };
      reads.push(copyOut(leaf).then((values) => Object.assign(stored, { values })));
      return stored;
    }
    if (isStoredTensor(leaf)) return leaf;
    if (types.isTypedArray(leaf)) return copyArray(leaf as tf.TypedArray);
    if (Object(leaf) !== leaf && typeof leaf !== 'symbol') return leaf;
    throw new SidelogError(
      'ERR_INVALID_STATE',
      `The state of ${owner} holds ${describe(leaf)}; only primitives, arrays, plain objects, typed arrays and tensors can be saved`,
    );
  });
  await Promise.all(reads);
  return plain;
}

/** Undoes {@link toPlain}. The tensors are the caller's. */
export function fromPlain(plain: unknown): unknown {
  return mapLeaves(plain, (leaf) =>
    isStoredTensor(leaf) ? tf.tensor(leaf.values, leaf.shape, leaf.$tensor) : leaf,
  );
}

function isStoredTensor(value: unknown): value is StoredTensor {
  return isPlainObject(value) && '$tensor' in value;
}

function mapLeaves(tree: unknown, change: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(tree)) return tree.map((branch) => mapLeaves(branch, change));
  if (!isPlainObject(tree) || isStoredTensor(tree)) return change(tree);
  return Object.fromEntries(
    Object.entries(tree).map(([key, branch]) => [key, mapLeaves(branch, change)]),
  );
}
