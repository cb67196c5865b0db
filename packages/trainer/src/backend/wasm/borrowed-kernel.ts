import * as tf from '@tensorflow/tfjs';

/** Runs a kernel of the plain JavaScript backend on copies of another backend's tensors. */
export function borrowedKernel(kernelName: string): tf.KernelFunc {
  return ({ inputs, attrs, backend }) => {
    const own = backend as tf.KernelBackend;
    const cpu = new tf.MathBackendCPU();
    // Otherwise its first write advises installing the native package, which `useBackend` has done.
    Object.assign(cpu, { firstUse: false });
    const copies = Object.entries(inputs as tf.NamedTensorMap).map(([name, input]) => {
      const values = own.readSync(input.dataId);
      return [name, cpu.makeTensorInfo(input.shape, input.dtype, values)];
    });
    const { kernelFunc } = tf.getKernel(kernelName, 'cpu');
    const result = kernelFunc({ inputs: Object.fromEntries(copies), attrs, backend: cpu });
    const { dataId, shape, dtype } = result as tf.TensorInfo;
    return { dataId: own.write(cpu.readSync(dataId), shape, dtype), shape, dtype };
  };
}
