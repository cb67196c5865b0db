import { totalmem } from 'node:os';
import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import type { LoadedBackend, LoadSettings } from '../backend.js';
import { takeCard } from '../cuda/card.js';
import { nativeBackend } from './binding.js';
import { loadNativePackage } from './load-package.js';

/** The options that need an environment variable on CUDA. The CPU behaves that way already. */
const CUDA_OPTIONS = [
  { option: 'tf32', when: false, variable: 'NVIDIA_TF32_OVERRIDE', value: '0' },
  { option: 'deterministic', when: true, variable: 'TF_DETERMINISTIC_OPS', value: '1' },
] as const;

/** Loads native TensorFlow. */
export function loadNative(settings: LoadSettings): LoadedBackend {
  const isLoaded = Boolean(tf.findBackendFactory('tensorflow'));
  if (!isLoaded) {
    prepareCpu();
    prepareCuda(settings);
  }
  const { name } = loadNativePackage();

  const { binding, isUsingGpuDevice } = nativeBackend();
  const detail = `${name}, libtensorflow ${binding.TF_Version}`;
  if (!isUsingGpuDevice) return { backend: 'tensorflow', device: 'cpu', detail };
  refuseLateOptions(settings);
  const { label, warning } = takeCard();
  return {
    backend: 'tensorflow',
    device: 'gpu',
    detail: label ? `${detail}, ${label}` : detail,
    warning,
  };
}

function prepareCpu(): void {
  // oneDNN's kernels use the processor's widest instructions, which TensorFlow's own builds do not.
  process.env.TF_ENABLE_ONEDNN_OPTS ??= '1';
  // With malloc, the memory of a step's activations goes back to the system, and the next step
  // takes page faults to get it again. TensorFlow's pooling allocator (BFC) keeps that memory. Its
  // default limit is 64 GB, so the limit is set to all of the machine's memory.
  process.env.TF_CPU_ALLOCATOR_USE_BFC ??= 'true';
  process.env.TF_CPU_BFC_MEM_LIMIT_IN_MB ??= String(Math.ceil(totalmem() / 2 ** 20));
}

function prepareCuda(settings: LoadSettings): void {
  // Otherwise TensorFlow takes nearly all of the card's memory at once.
  process.env.TF_FORCE_GPU_ALLOW_GROWTH ??= 'true';
  for (const { option, when, variable, value } of CUDA_OPTIONS) {
    if (settings[option] === when) process.env[variable] = value;
  }
  takeCard();
}

/** Throws if an option needs a variable that was not set when the library loaded. */
function refuseLateOptions(settings: LoadSettings): void {
  for (const { option, when, variable, value } of CUDA_OPTIONS) {
    if (settings[option] === when && process.env[variable] !== value) {
      throw new SidelogError(
        'ERR_INVALID_OPTION',
        `TensorFlow has already opened the GPU without the option ${option}: ${when}; give it to ` +
          `the call that loads the native package, or set ${variable}=${value}`,
      );
    }
  }
}
