import * as tf from '@tensorflow/tfjs';
import type { LoadedBackend } from '../backend.js';

export async function loadWasm(): Promise<LoadedBackend> {
  await import('@tensorflow/tfjs-backend-wasm');
  await withoutNewErrorListeners(() => tf.setBackend('wasm'));
  return { backend: 'wasm', device: 'cpu', detail: '@tensorflow/tfjs-backend-wasm' };
}

/**
 * Runs `start`, and removes the error listeners that it adds to the process. Emscripten's listeners
 * rethrow every uncaught error. That ends the process with code 7, prints a page of minified
 * source, and skips the `exit` listeners.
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
