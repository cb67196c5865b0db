import type { Binding, NativeBackend } from './binding.js';

/**
 * An array at this byte offset in its buffer is never aligned as TensorFlow requires, wherever the
 * buffer was allocated. TensorFlow therefore copies it.
 */
export const SKEW = 4;
/** A reused buffer for the misaligned copies, so that most uploads allocate nothing. */
const scratch = new ArrayBuffer(4 * 2 ** 20);

/**
 * Makes TensorFlow copy every array that it is given from now on, by misaligning each one.
 *
 * TensorFlow uses an aligned array in place, which is unsafe in two ways. The array's owner could
 * refill it before a deferred op has read it. And a session's thread could drop the last reference
 * to it, which calls into V8 from the wrong thread.
 */
export function copyUploads(backend: NativeBackend): void {
  const { binding } = backend;
  const createTensor: Binding['createTensor'] = (shape, dtype, values) =>
    binding.createTensor(shape, dtype, Array.isArray(values) ? values : misaligned(values));
  backend.binding = Object.create(binding, { createTensor: { value: createTensor } });
}

function misaligned<Values extends Float32Array | Int32Array | Uint8Array>(values: Values): Values {
  if (values.byteOffset === SKEW) return values;
  const size = SKEW + values.byteLength;
  const memory = size <= scratch.byteLength ? scratch : new ArrayBuffer(size);
  // A `Buffer` must not be made with its own constructor.
  const View = values instanceof Uint8Array ? Uint8Array : values.constructor;
  const copy: Values = Reflect.construct(View, [memory, SKEW, values.length]);
  copy.set(values);
  return copy;
}
