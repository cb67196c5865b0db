import * as tf from '@tensorflow/tfjs';
import { AttrType, nativeBackend, type OpAttr } from './binding.js';

/** What a kernel is called with. On this backend its inputs are whole tensors. */
interface Call {
  inputs: tf.NamedTensorMap;
  attrs: tf.NamedAttrMap;
}

/** A kernel that returns nothing for the calls that it leaves to the package's own. */
type Kernel = (call: Call, stock: (call: Call) => tf.TensorInfo) => tf.TensorInfo | undefined;

const KERNELS: Record<string, Kernel> = {
  // Gradients are full of casts and reshapes that change nothing.
  Cast: ({ inputs: { x }, attrs }) => (x.dtype === attrs.dtype ? share(x) : undefined),
  Reshape: ({ inputs: { x }, attrs }) =>
    tf.util.arraysEqual(x.shape, attrs.shape as number[]) ? share(x) : undefined,

  // The package's own leaves its op's types to be inferred, which a graph does not do.
  ExpandDims: ({ inputs: { input }, attrs }) => {
    const dim = attrs.dim as number;
    const axis = dim < 0 ? dim + input.rank + 1 : dim;
    return axis < 0 ? undefined : tf.reshape(input, input.shape.toSpliced(axis, 0, 1));
  },

  // TensorFlow starts its sum with whichever input it may overwrite, so its rounding varies.
  AddN: ({ inputs }) => {
    const [first, ...rest] = Object.values(inputs);
    return tf.tidy(() => rest.reduce((sum, term) => tf.add(sum, term), tf.clone(first)));
  },

  // The package's own fills an array of ones the size of `x` in JavaScript.
  Step: ({ inputs: { x }, attrs }) => {
    if (x.dtype !== 'float32') return undefined;
    return tf.tidy(() => {
      const elsewhere = execute('SelectV2', x, [tf.isNaN(x), x, tf.scalar(attrs.alpha as number)]);
      return execute('SelectV2', x, [tf.greater(x, 0), tf.scalar(1), elsewhere]);
    });
  },

  // A graph would get oneDNN's, which rounds differently from the one that runs eagerly.
  Softmax: ({ inputs: { logits } }) =>
    tf.tidy(() => {
      const exps = tf.exp(tf.sub(logits, tf.max(logits, -1, true)));
      return tf.div(exps, tf.sum(exps, -1, true));
    }),

  // oneDNN's adds up overlapping windows in another order. A graph uses it only for a gradient that
  // is fed straight from its pool.
  MaxPoolGrad: (call, stock) => {
    if (!windowsOverlap(call)) return undefined;
    const output = tf.tidy(() => tf.add(call.inputs.output, 0));
    const gradient = stock({ ...call, inputs: { ...call.inputs, output } });
    output.dispose();
    return gradient;
  },

  // This one is new, for the gradients in `corrections/gradients.ts`.
  BroadcastTo: ({ inputs: { x }, attrs }) =>
    tf.tidy(() => execute('BroadcastTo', x, [x, tf.tensor1d(attrs.shape as number[], 'int32')])),
};

let replaced = false;

/** Replaces the native kernels that do needless work, or that a graph cannot repeat exactly. */
export function replaceKernels(): void {
  if (replaced) return;
  replaced = true;
  for (const [kernelName, kernel] of Object.entries(KERNELS)) {
    const stock = tf.getKernel(kernelName, 'tensorflow');
    if (stock) tf.unregisterKernel(kernelName, 'tensorflow');
    const runStock = (call: Call): tf.TensorInfo =>
      stock.kernelFunc(call as never) as tf.TensorInfo;
    tf.registerKernel({
      kernelName,
      backendName: 'tensorflow',
      kernelFunc: (call) => kernel(call as never, runStock) ?? runStock(call as never),
    });
  }
}

function windowsOverlap({ attrs }: Call): boolean {
  const [sizes, strides] = [attrs.filterSize, attrs.strides].map(
    (each) => [each].flat() as number[],
  );
  return Math.max(...sizes) > Math.min(...strides);
}

/** Another reference to the same data. */
function share({ dataId, shape, dtype }: tf.Tensor): tf.TensorInfo {
  const backend = nativeBackend();
  // Looking it up first brings it over if another backend holds it.
  backend.tensorMap.get(dataId).refCount++;
  return { dataId, shape, dtype };
}

/** Runs a TensorFlow op whose one attribute is the element type of `typed`. */
function execute(op: string, typed: tf.Tensor, inputs: tf.Tensor[]): tf.Tensor {
  const backend = nativeBackend();
  const type: OpAttr = {
    name: 'T',
    type: AttrType.type,
    value: backend.getDTypeInteger(typed.dtype),
  };
  return backend.executeSingleOutput(op, [type], inputs);
}
