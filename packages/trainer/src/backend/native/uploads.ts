import type { Binding, NativeBackend } from './binding.js';

/** No allocation starts this many bytes before an address that TensorFlow takes as aligned. */
export const SKEW = 4;
/** Most uploads pass through here, and so allocate nothing. */
const scratch = new ArrayBuffer(4 * 2 ** 20);

/**
 * Has TensorFlow copy every array that it is given from now on, as it does one that is misaligned.
 *
 * Otherwise it borrows those that happen to be aligned. Their owner could then refill one before a
 * deferred op has read it, and a graph's thread could be the last to let go of one, which calls
 * into V8 from off its thread.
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
