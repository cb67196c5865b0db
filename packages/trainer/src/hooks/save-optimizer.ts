import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import {
  assignSlots,
  loadOptimizer,
  type StoredOptimizer,
  storeOptimizer,
} from '../checkpoint/optimizer-state.js';
import type { AnyHook } from '../runner/hook.js';
import type { Weight } from '../step/weights.js';

/** A hook that puts a further optimizer, such as a GAN's second one, into the run's checkpoints. */
export function saveOptimizer(optimizer: tf.Optimizer): AnyHook {
  if (!(Object(optimizer) instanceof tf.Optimizer)) {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `saveOptimizer: expected an optimizer such as tf.train.adam(), got ${describe(optimizer)}`,
    );
  }
  let weights: readonly Weight[] = [];
  let restored: StoredOptimizer | undefined;
  return {
    name: 'saveOptimizer',
    beforeRun(context) {
      weights = context.weights;
      if (restored) assignSlots(optimizer, restored, weights);
      restored = undefined;
    },
    saveState: () => storeOptimizer(optimizer, weights),
    loadState(state: StoredOptimizer) {
      restored = state;
      return loadOptimizer(optimizer, state);
    },
  };
}
