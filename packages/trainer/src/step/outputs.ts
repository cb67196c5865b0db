import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import { BATCH_WEIGHT, checkBatchWeight } from './batch-weight.js';
import { isPlainObject, isScalar, release, retain } from './tensors.js';

/**
 * What a step returns. Scalar tensors, numbers and strings are logged. Other tensors are only shown
 * to hooks, and are never read unless a hook reads them. `batchWeight` says how much the batch
 * counts in means, if that is not its size: its number of tokens, say.
 */
export type Outputs = Record<string, tf.Tensor | number | string | undefined>;

/**
 * Checks what a step function returned and has its tensors outlive the step. Call it in the scope
 * in which the function ran. The tensors of the result are the caller's to dispose of.
 */
export function keepOutputs(owner: string, returned: unknown): Outputs {
  if (!isPlainObject(returned)) {
    const hint = returned instanceof Promise ? ', and must not be async' : '';
    throw new SidelogError(
      'ERR_INVALID_STEP',
      `${owner} must return an object such as { loss }${hint}; got ${describe(returned)}`,
    );
  }
  const weight = returned[BATCH_WEIGHT];
  if (weight !== undefined && !isScalar(weight)) checkBatchWeight(weight);
  const scopeId = tf.engine().state.activeScope?.id;
  const outputs: Record<string, unknown> = {};
  for (const key in returned) {
    const value = returned[key];
    // A tensor that the step did not make, such as a variable or part of the batch, belongs to
    // someone else.
    const isFresh = value instanceof tf.Tensor && value.scopeId === scopeId && !value.kept;
    outputs[key] = isFresh ? tf.keep(value) : retain(value);
  }
  return outputs as Outputs;
}

/** Disposes of the outputs that the log buffer does not take over. */
export function releaseUnlogged(outputs: Outputs): void {
  for (const key in outputs) {
    if (!isScalar(outputs[key])) release(outputs[key]);
  }
}
