// A snapshot copies each value once. The copies then move to the thread that writes them.
import * as tf from '@tensorflow/tfjs';
import type { NativeBackend } from '../backend/native/binding.js';
import { LazyBackend } from '../trace/lazy/lazy-backend.js';

/** The buffers that nothing but a snapshot refers to. */
const ownBuffers = new WeakSet<ArrayBufferLike>();

/** A tensor's values, in an array that nothing else refers to. */
export async function copyOut(tensor: tf.Tensor): Promise<tf.TypedArray> {
  if (tensor.dtype === 'string') return tensor.data();
  const isFresh = readsIntoFreshArray(tensor);
  const values = await tensor.data();
  return isFresh ? own(values) : copyArray(values);
}

export function copyArray<Values extends tf.TypedArray>(values: Values): Values {
  // A `Buffer`'s own `slice` does not copy.
  return own((Buffer.isBuffer(values) ? new Uint8Array(values) : values.slice()) as Values);
}

/** The buffers within a snapshot that can move to another thread without a second copy. */
export function movableBuffers(snapshot: unknown): ArrayBuffer[] {
  if (ArrayBuffer.isView(snapshot)) {
    return ownBuffers.has(snapshot.buffer) ? [snapshot.buffer as ArrayBuffer] : [];
  }
  return Object(snapshot) === snapshot
    ? Object.values(snapshot as object).flatMap(movableBuffers)
    : [];
}

function own<Values extends tf.TypedArray>(values: Values): Values {
  ownBuffers.add(values.buffer);
  return values;
}

/**
 * Whether reading the tensor returns a copy. Other backends return the array that they keep
 * themselves.
 */
function readsIntoFreshArray({ dataId }: tf.Tensor): boolean {
  const engine = tf.engine();
  const backend = engine.state.tensorInfo.get(dataId)?.backend;
  if (backend instanceof LazyBackend || backend === engine.registry.wasm) return true;
  if (backend !== engine.registry.tensorflow) return false;
  // Most tensors are in the lazy backend inside the native one, and `get` would move them here.
  const { tensorMap } = backend as NativeBackend;
  if (!tensorMap.has(dataId)) return true;
  // The native backend keeps the array that a tensor was made from, until an op needs it.
  return !tensorMap.get(dataId).values;
}
