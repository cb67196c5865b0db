import * as tf from '@tensorflow/tfjs';
import type { RegisterDevice } from '../backend/device.js';
import { nativeBackend } from '../backend/native/binding.js';
import { interceptDraws } from './lazy/draws.js';
import { registerKernels } from './lazy/kernels.js';
import { LazyBackend, lazyBackend } from './lazy/lazy-backend.js';
import { LazyNativeBackend } from './lazy/native-backend.js';
import { interceptGradients } from './reuse/backward.js';
import { interceptLayers } from './reuse/layers.js';
import { interceptOptimizers } from './reuse/optimizers.js';

let hasIntercepted = false;

export const registerDevice: RegisterDevice = async (name, device, warn) => {
  const backend = new LazyBackend(device, warn);
  // With this priority, TensorFlow.js never picks it by itself.
  tf.registerBackend(name, () => backend, -1);
  registerKernels(name, backend);
  await tf.setBackend(name);
  intercept();
  return {
    forgetPrograms() {
      backend.queue.launch(false);
      backend.programs.clear();
    },
  };
};

/** If native TensorFlow is the current backend, makes it record and reuse steps from now on. */
export function traceNative(): void {
  if (tf.getBackend() !== 'tensorflow' || lazyBackend()) return;
  new LazyNativeBackend(nativeBackend());
  intercept();
}

/** Patches TensorFlow.js, once. The patches change nothing on a backend that is not lazy. */
function intercept(): void {
  if (hasIntercepted) return;
  hasIntercepted = true;
  interceptDraws();
  interceptGradients();
  interceptLayers();
  interceptOptimizers();
}
