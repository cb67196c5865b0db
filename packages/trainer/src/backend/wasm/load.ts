import * as tf from '@tensorflow/tfjs';
import type { LoadedBackend } from '../backend.js';

export async function loadWasm(): Promise<LoadedBackend> {
  await import('@tensorflow/tfjs-backend-wasm');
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
