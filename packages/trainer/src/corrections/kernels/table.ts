import * as tf from '@tensorflow/tfjs';
import type { Call, Kernels } from './kernel.js';
import { NATIVE } from './native.js';
import { PLAIN } from './plain.js';
import { SHARED } from './shared.js';
import { WASM } from './wasm.js';
import { WEBGPU } from './webgpu.js';

/** The kernels of the backend `xla` are all ours, so it needs none of these. */
const BY_BACKEND: Record<string, Kernels> = {
  tensorflow: { ...SHARED, ...NATIVE },
  wasm: { ...SHARED, ...WASM },
  webgpu: { ...SHARED, ...WEBGPU },
  cpu: { ...SHARED, ...PLAIN },
};

const replaced = new Set<string>();

/** Adds and replaces kernels, for each backend that has loaded since the last call. */
export function replaceKernels(): void {
  for (const [backendName, kernels] of Object.entries(BY_BACKEND)) {
    if (replaced.has(backendName) || !tf.findBackendFactory(backendName)) continue;
    replaced.add(backendName);
    for (const [kernelName, kernel] of Object.entries(kernels)) {
      const stock = tf.getKernel(kernelName, backendName);
      if (stock) tf.unregisterKernel(kernelName, backendName);
      const runStock = (call: Call): tf.TensorInfo => stock.kernelFunc(call) as tf.TensorInfo;
      tf.registerKernel({
        ...stock,
        kernelName,
        backendName,
        kernelFunc: (call) => kernel(call as Call, runStock) ?? runStock(call as Call),
      });
    }
  }
}
