import { totalmem } from 'node:os';
import type { LoadedBackend } from '../backend.js';
import { nativeBackend } from './binding.js';
import { replaceGradients } from './gradients.js';
import { replaceKernels } from './kernels.js';
import { loadNativePackage } from './load-package.js';

/** Loads native TensorFlow, and replaces the kernels and gradients that waste its time. */
export function loadNative(): LoadedBackend {
  // oneDNN's kernels use the processor's widest instructions, which TensorFlow's own builds do not.
  process.env.TF_ENABLE_ONEDNN_OPTS ??= '1';
  // malloc hands a step's activations back to the system, and faults them in again for the next.
  // TensorFlow's pool keeps them; left to itself, it would stop growing at 64 GB.
  process.env.TF_CPU_ALLOCATOR_USE_BFC ??= 'true';
  process.env.TF_CPU_BFC_MEM_LIMIT_IN_MB ??= String(Math.ceil(totalmem() / 2 ** 20));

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
