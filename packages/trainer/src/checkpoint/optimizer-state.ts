import * as tf from '@tensorflow/tfjs';
import { setSlotOwners, slotOwnersOf } from '../corrections/layers/optimizer-slots.js';
import { type OptimizerState, optimizerState, restoreOptimizer } from '../step/optimizer.js';
import { tensorsIn } from '../step/tensors.js';
import type { Weight } from '../step/weights.js';
import { mismatch } from './mismatch.js';
import { toPlain } from './plain-state.js';

/** An optimizer's state in a checkpoint. */
export interface StoredOptimizer extends OptimizerState {
  /** For each position of the slots, the index of its weight in the run, or -1. */
  slotOwners?: number[];
}

/** An optimizer's state as plain data. */
export async function storeOptimizer(
  optimizer: tf.Optimizer,
  weights: readonly Weight[],
): Promise<unknown> {
  const state = await optimizerState(optimizer);
  const indexes = new Map(weights.map(({ variable }, index) => [variable, index]));
  const slotOwners = slotOwnersOf(optimizer).map(
    (owner) => indexes.get(owner as tf.Variable) ?? -1,
  );
  const plain = await toPlain({ ...state, slotOwners }, 'the optimizer');
  // `getWeights` makes a new tensor for the count of iterations.
  tf.dispose(state.weights?.find(({ name }) => name === 'iter')?.tensor);
  return plain;
}

/** Restores an optimizer, and disposes of the saved state's tensors. */
export async function loadOptimizer(optimizer: tf.Optimizer, saved: OptimizerState): Promise<void> {
  try {
    const className = optimizer.getClassName();
    if (saved.className !== className) {
      throw mismatch(`its optimizer is ${saved.className} and this run's is ${className}`);
    }
    await restoreOptimizer(optimizer, saved);
  } finally {
    tf.dispose(tensorsIn(saved));
  }
}

/**
 * Assigns restored slots to their weights. Slots with no recorded owner go to the variables in
 * order of use.
 */
export function assignSlots(
  optimizer: tf.Optimizer,
  { slotOwners = [] }: StoredOptimizer,
  weights: readonly Weight[],
): void {
  setSlotOwners(
    optimizer,
    slotOwners.map((index) => weights[index]?.variable),
  );
}
