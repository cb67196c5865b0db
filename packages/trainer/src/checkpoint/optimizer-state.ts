import * as tf from '@tensorflow/tfjs';
import { type OptimizerState, optimizerState, restoreOptimizer } from '../step/optimizer.js';
import { tensorsIn } from '../step/tensors.js';
import { mismatch } from './mismatch.js';
import { toPlain } from './plain-state.js';

/** An optimizer's state as plain data. */
export async function storeOptimizer(optimizer: tf.Optimizer): Promise<unknown> {
  const state = await optimizerState(optimizer);
  const plain = await toPlain(state, 'the optimizer');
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
