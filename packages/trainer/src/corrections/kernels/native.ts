// The native kernels that are missing or wrong, do needless work, or that a graph cannot repeat exactly.
import * as tf from '@tensorflow/tfjs';
import { hostKernel } from './host-kernel.js';
import type { Call, Kernel, Kernels } from './kernel.js';
import { multinomial } from './multinomial.js';
import { poolKernels } from './pools.js';
import { SHARED } from './shared.js';

/** The parts of the native backend that these kernels use. */
interface Native {
  binding: { TF_ATTR_TYPE: number };
  tensorMap: tf.DataStorage<{ refCount: number }>;
  getDTypeInteger(dtype: tf.DataType): number;
  executeSingleOutput(name: string, attrs: object[], inputs: tf.Tensor[]): tf.Tensor;
}

/** Those that the package lacks. */
const ON_HOST = [
  'RotateWithOffset',
  'Transform',
  'SearchSorted',
  'DenseBincount',
  'BitwiseAnd',
  'MaxPoolWithArgmax',
];

const POOLS = poolKernels(true);
const ownKernel: Kernel = () => undefined;

/** The package does not pass `halfPixelCenters` on to the gradients of resizing. */
function unlessByCentres(name: string): Kernel {
  return (call, stock) =>
    (call.attrs as tf.ResizeBilinearAttrs).halfPixelCenters ? SHARED[name](call, stock) : undefined;
}

function ofBooleans(op: (a: tf.Tensor, b: tf.Tensor) => tf.Tensor): Kernel {
  return ({ inputs: { a, b } }) => (a.dtype === 'bool' ? op(a, b) : undefined);
}

export const NATIVE: Kernels = {
  // TensorFlow's own are right, and quicker than the shared ones.
  ...POOLS,
  BatchMatMul: ownKernel,
  StridedSlice(call, stock) {
    // The package's own fails when the strides are left out.
    const attrs = call.attrs as tf.StridedSliceAttrs;
    const strides = attrs.strides ?? attrs.begin.map(() => 1);
    return stock({ ...call, attrs: { ...attrs, strides } as never });
  },
  ResizeNearestNeighborGrad: unlessByCentres('ResizeNearestNeighborGrad'),
  Einsum(call, stock) {
    const isPair = Object.keys(call.inputs).length <= 2;
    return isPair && /^\S*->\S*$/.test((call.attrs as tf.EinsumAttrs).equation)
      ? undefined
      : SHARED.Einsum(call, stock);
  },
  ResizeBilinearGrad: unlessByCentres('ResizeBilinearGrad'),

  // It gives each of several equal maxima the whole gradient.
  MaxPool3DGrad: SHARED.MaxPool3DGrad,

  ...Object.fromEntries(ON_HOST.map((name) => [name, hostKernel(name) as Kernel])),
  Multinomial: multinomial,

  // TensorFlow does no arithmetic on booleans.
  Multiply: ofBooleans(tf.logicalAnd),
  Minimum: ofBooleans(tf.logicalAnd),
  Maximum: ofBooleans(tf.logicalOr),

  // The package's own casts to float32, and still gives the op the type from before.
  Mean({ inputs: { x }, attrs }) {
    const { axis, keepDims } = attrs as tf.MeanAttrs;
    if (x.dtype === 'float32') return undefined;
    return tf.tidy(() => tf.mean(tf.cast(x, 'float32'), axis, keepDims));
  },

  // Gradients are full of casts and reshapes that change nothing.
  Cast: ({ inputs: { x }, attrs }) =>
    x.dtype === (attrs as tf.CastAttrs).dtype ? share(x) : undefined,
  Reshape: ({ inputs: { x }, attrs }) =>
    tf.util.arraysEqual(x.shape, (attrs as tf.ReshapeAttrs).shape) ? share(x) : undefined,

  // The package's own leaves its op's types to be inferred, which a graph does not do.
  ExpandDims: ({ inputs: { input }, attrs }) => {
    const { dim } = attrs as tf.ExpandDimsAttrs;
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
      const elsewhere = execute('SelectV2', x, [
        tf.isNaN(x),
        x,
        tf.scalar((attrs as tf.StepAttrs).alpha),
      ]);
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
    const byTaps = POOLS.MaxPoolGrad(call, stock);
    if (byTaps || !windowsOverlap(call)) return byTaps;
    const output = tf.tidy(() => tf.add(call.inputs.output, 0));
    const gradient = stock({ ...call, inputs: { ...call.inputs, output } });
    output.dispose();
    return gradient;
  },

  // This one is new, for the gradients in `gradients/`.
  BroadcastTo: ({ inputs: { x }, attrs }) =>
    tf.tidy(() =>
      execute('BroadcastTo', x, [x, tf.tensor1d((attrs as tf.BroadCastToAttrs).shape, 'int32')]),
    ),
};

const nativeBackend = (): Native => tf.findBackend('tensorflow') as unknown as Native;

function windowsOverlap({ attrs }: Call): boolean {
  const { filterSize, strides } = attrs as tf.MaxPoolAttrs;
  return Math.max(...[filterSize].flat()) > Math.min(...[strides].flat());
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
  const type = {
    name: 'T',
    type: backend.binding.TF_ATTR_TYPE,
    value: backend.getDTypeInteger(typed.dtype),
  };
  return backend.executeSingleOutput(op, [type], inputs);
}
