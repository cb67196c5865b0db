import type { LoadedBackend } from '../backend.js';
import { nativeBackend } from './binding.js';
import { replaceGradients } from './gradients.js';
import { replaceKernels } from './kernels.js';
import { loadNativePackage } from './load-package.js';

/** Loads native TensorFlow, and replaces the kernels and gradients that waste its time. */
export function loadNative(): LoadedBackend {
  // oneDNN replaces other ops in a graph than it does eagerly, so the two would round differently.
  process.env.TF_ENABLE_ONEDNN_OPTS ??= '0';
  const { name } = loadNativePackage();
  replaceKernels();
  replaceGradients();
  const { binding, isUsingGpuDevice } = nativeBackend();
  return {
    backend: 'tensorflow',
    device: isUsingGpuDevice ? 'gpu' : 'cpu',
    detail: `${name}, libtensorflow ${binding.TF_Version}`,
  };
}
