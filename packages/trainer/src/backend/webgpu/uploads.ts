import * as tf from '@tensorflow/tfjs';
import type { WebGPUBackend } from '@tensorflow/tfjs-backend-webgpu';

/**
 * Makes the WebGPU backend upload with `queue.writeBuffer`. The stock upload creates, maps and
 * destroys a staging buffer each time, and ends the compute pass to copy from it.
 *
 * A write to the queue overtakes commands that are encoded but not yet submitted. That is safe,
 * because none of those can use the buffer: the backend returns a tensor's buffer to its pool only
 * after it has submitted every command that uses it.
 */
export function uploadThroughQueue(): void {
  const backend = tf.findBackend('webgpu') as WebGPUBackend;
  const stockUpload: WebGPUBackend['uploadToGPU'] = Object.getPrototypeOf(backend).uploadToGPU;
  backend.uploadToGPU = (dataId) => {
    const stored = backend.tensorMap.get(dataId);
    if (stored.resource || !stored.values) return stockUpload.call(backend, dataId);

    const words = toWords(stored.values as tf.TypedArray, stored.dtype);
    // With no values to copy, the stock upload only takes a buffer from the pool.
    stored.values = null as never;
    stockUpload.call(backend, dataId);
    backend.queue.writeBuffer(backend.tensorMap.get(dataId).resource as GPUBuffer, 0, words);
  };
}

/** The values as shaders read them: four bytes each, booleans too. */
function toWords(
  values: tf.TypedArray,
  dtype: tf.DataType,
): Int32Array<ArrayBuffer> | Float32Array<ArrayBuffer> {
  const Words = dtype === 'int32' || dtype === 'bool' ? Int32Array : Float32Array;
  const isReady = values instanceof Words && values.buffer instanceof ArrayBuffer;
  return isReady ? (values as Float32Array<ArrayBuffer>) : new Words(values);
}
