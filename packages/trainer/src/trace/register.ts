import * as tf from '@tensorflow/tfjs';
import { interceptDraws } from './lazy/draws.js';
import { registerKernels } from './lazy/kernels.js';
import type { LazyBackend } from './lazy/lazy-backend.js';
import { interceptGradients } from './reuse/backward.js';
import { interceptLayers } from './reuse/layers.js';
import { interceptOptimizers } from './reuse/optimizers.js';

let hasIntercepted = false;

/** Makes a lazy backend known to TensorFlow.js, and the current one. */
export async function registerLazyBackend(name: string, backend: LazyBackend): Promise<void> {
  // With this priority, TensorFlow.js never picks it by itself.
  tf.registerBackend(name, () => backend, -1);
  registerKernels(name);
  await tf.setBackend(name);
  if (hasIntercepted) return;
  hasIntercepted = true;
  // Each of these leaves the stock behaviour to every other backend.
  interceptDraws();
  interceptGradients();
  interceptLayers();
  interceptOptimizers();
}
