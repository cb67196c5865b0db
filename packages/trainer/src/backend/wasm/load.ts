import * as tf from '@tensorflow/tfjs';
import { hostKernel } from '../../corrections/host-kernel.js';
import type { LoadedBackend } from '../backend.js';

import { conv2dBackpropFilter } from './conv2d-backprop-filter.js';

/** What training needs and the WASM backend, which was made for inference, lacks. */
const MISSING_KERNELS: Record<string, tf.KernelFunc> = {
  Conv2DBackpropFilter: conv2dBackpropFilter,
  DepthwiseConv2dNativeBackpropFilter: hostKernel('DepthwiseConv2dNativeBackpropFilter'),
  DepthwiseConv2dNativeBackpropInput: hostKernel('DepthwiseConv2dNativeBackpropInput'),
  UnsortedSegmentSum: hostKernel('UnsortedSegmentSum'),
};

/** Loads the WebAssembly backend, with the kernels that training needs. */
export async function loadWasm(): Promise<LoadedBackend> {
  await import('@tensorflow/tfjs-backend-wasm');
  for (const [kernelName, kernelFunc] of Object.entries(MISSING_KERNELS)) {
    if (!tf.getKernel(kernelName, 'wasm')) {
      tf.registerKernel({ kernelName, backendName: 'wasm', kernelFunc });
    }
  }
  await withoutNewErrorListeners(() => tf.setBackend('wasm'));
  return { backend: 'wasm', device: 'cpu', detail: '@tensorflow/tfjs-backend-wasm' };
}

/**
 * Emscripten's runtime rethrows every uncaught error of the process from listeners of its own,
 * which ends it with code 7, under a page of minified source and without its `exit` listeners.
 */
async function withoutNewErrorListeners(start: () => Promise<unknown>): Promise<void> {
  const emitter: NodeJS.EventEmitter = process;
  const events = ['uncaughtException', 'unhandledRejection'];
  const before = new Set(events.flatMap((event) => emitter.listeners(event)));
  await start();
  for (const event of events) {
    for (const listener of emitter.listeners(event)) {
      if (!before.has(listener)) emitter.off(event, listener as () => void);
    }
  }
}
