import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import { loadOptimizer, storeOptimizer } from '../checkpoint/optimizer-state.js';
import type { AnyHook } from '../runner/hook.js';
import type { OptimizerState } from '../step/optimizer.js';

/** A hook that puts a further optimizer, such as a GAN's second one, into the run's checkpoints. */
export function saveOptimizer(optimizer: tf.Optimizer): AnyHook {
  if (!(Object(optimizer) instanceof tf.Optimizer)) {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `saveOptimizer: expected an optimizer such as tf.train.adam(), got ${describe(optimizer)}`,
    );
  }
  return {
    name: 'saveOptimizer',
    saveState: () => storeOptimizer(optimizer),
    loadState: (state: OptimizerState) => loadOptimizer(optimizer, state),
  };
}
