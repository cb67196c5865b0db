import type { LoadedBackend } from '../backend.js';
import { nativeBackend } from './binding.js';
import { loadNativePackage } from './load-package.js';

/** Loads native TensorFlow. */
export function loadNative(): LoadedBackend {
  const { name } = loadNativePackage();
  const { binding, isUsingGpuDevice } = nativeBackend();
  return {
    backend: 'tensorflow',
    device: isUsingGpuDevice ? 'gpu' : 'cpu',
    detail: `${name}, libtensorflow ${binding.TF_Version}`,
  };
}
