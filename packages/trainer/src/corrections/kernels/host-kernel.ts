import * as tf from '@tensorflow/tfjs';

/**
 * The CPU kernels, from before any is replaced. The replacements would not do here: they call ops,
 * which run on the current backend.
 */
const STOCK = new Map(
  tf.getKernelsForBackend('cpu').map((config) => [config.kernelName, config.kernelFunc]),
);

/** Runs a kernel of the plain JavaScript backend on copies of another backend's tensors. */
export function hostKernel(kernelName: string): tf.KernelFunc {
  return ({ inputs, attrs, backend }) => {
    const own = backend as tf.KernelBackend;
    const cpu = new tf.MathBackendCPU();
    // Otherwise its first write prints advice to install the native package. `useBackend` already
    // gives that advice.
    Object.assign(cpu, { firstUse: false });
    const copies = (Array.isArray(inputs) ? [] : {}) as tf.NamedTensorInfoMap;
    for (const [name, input] of Object.entries(inputs)) {
      if (!input) continue;
      // Some kernels expect a `Tensor` and read its `rank`, which a `TensorInfo` lacks.
      const rank = { rank: input.shape.length };
      copies[name] = Object.assign(copyTo(cpu, input, own.readSync(input.dataId)), rank);
    }
    const results = run(kernelName, cpu, copies, attrs);
    const copyBack = ({ dataId, shape, dtype }: tf.TensorInfo): tf.TensorInfo => ({
      dataId: own.write(cpu.readSync(dataId), shape, dtype),
      shape,
      dtype,
    });
    const outputs = Array.isArray(results) ? results.map(copyBack) : copyBack(results);
    // A few kernels return a `Tensor`, which the engine counts as alive until it is disposed of.
    tf.dispose([results].flat().filter((result) => result instanceof tf.Tensor));
    return outputs;
  };
}

function run(
  kernelName: string,
  backend: tf.MathBackendCPU,
  inputs: tf.NamedTensorInfoMap,
  attrs?: tf.NamedAttrMap,
): tf.TensorInfo | tf.TensorInfo[] {
  return (STOCK.get(kernelName) as tf.KernelFunc)({ inputs, attrs, backend });
}

function copyTo(
  cpu: tf.MathBackendCPU,
  { shape, dtype }: tf.TensorInfo,
  values: tf.backend_util.BackendValues,
): tf.TensorInfo {
  if (dtype !== 'complex64') return cpu.makeTensorInfo(shape, dtype, values);
  const parts = tf.backend_util.splitRealAndImagArrays(values as Float32Array);
  const [real, imag] = [parts.real, parts.imag].map((part) =>
    cpu.makeTensorInfo(shape, 'float32', part),
  );
  return run('Complex', cpu, { real, imag }) as tf.TensorInfo;
}
