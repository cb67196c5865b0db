import * as tf from '@tensorflow/tfjs';
import type { RegisterDevice } from '../backend/device.js';
import { interceptDraws } from './lazy/draws.js';
import { registerKernels } from './lazy/kernels.js';
import { LazyBackend } from './lazy/lazy-backend.js';
import { interceptGradients } from './reuse/backward.js';
import { interceptLayers } from './reuse/layers.js';
import { interceptOptimizers } from './reuse/optimizers.js';

let hasIntercepted = false;

export const registerDevice: RegisterDevice = async (name, device, warn) => {
  const backend = new LazyBackend(device, warn);
  // With this priority, TensorFlow.js never picks it by itself.
  tf.registerBackend(name, () => backend, -1);
  registerKernels(name);
  await tf.setBackend(name);
  if (!hasIntercepted) {
    hasIntercepted = true;
    // Each of these leaves the stock behaviour to every other backend.
    interceptDraws();
    interceptGradients();
    interceptLayers();
    interceptOptimizers();
  }
  return {
    forgetPrograms() {
      backend.queue.launch(false);
      backend.programs.clear();
    },
  };
};
