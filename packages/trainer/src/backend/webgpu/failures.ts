import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import type { WebGPUBackend } from '@tensorflow/tfjs-backend-webgpu';

const watched = new WeakSet<WebGPUBackend>();

/**
 * Makes the next read throw after a shader has failed. WebGPU drops all the work that was submitted
 * with that shader, so reads would otherwise return whatever their buffers held before. It also
 * gives a synchronous read a clear error.
 */
export function failOnRead(): void {
  const backend = tf.findBackend('webgpu') as WebGPUBackend;
  if (watched.has(backend)) return;
  watched.add(backend);
  const { device } = backend;
  const stockRead = backend.read.bind(backend);
  device.pushErrorScope('validation');
  backend.read = async (dataId) => {
    const reading = stockRead(dataId);
    const checking = device.popErrorScope();
    device.pushErrorScope('validation');
    const [values, error] = await Promise.all([reading, checking]);
    if (!error) return values;
    throw new SidelogError(
      'ERR_WEBGPU',
      `WebGPU could not run an op, so the results since the last read are lost. It lacks many ops for tensors of rank 5 or more; use another backend for those. It says: ${error.message}`,
    );
  };
  // The stock one reads through a browser's canvas, and fails here with a ReferenceError.
  const stockReadSync = backend.readSync.bind(backend);
  backend.readSync = (dataId) => {
    const { resource, values } = backend.tensorMap.get(dataId);
    if (resource && !values) {
      throw new SidelogError(
        'ERR_WEBGPU',
        'WebGPU has no synchronous read, which dataSync, arraySync and the categoryEncoding layer ' +
          'need. Use await tensor.data(), or another backend',
      );
    }
    return stockReadSync(dataId);
  };
}
