// The native kernels that are missing or wrong, do needless work, or do not always round alike.
import * as tf from '@tensorflow/tfjs';
import { hostKernel } from './host-kernel.js';
import type { Kernel, Kernels } from './kernel.js';
import { multinomial } from './multinomial.js';
import { poolKernels } from './pools.js';
import { SHARED } from './shared.js';

/** The parts of the native backend that these kernels use. */
interface Native {
  binding: { TF_ATTR_TYPE: number };
  incRef(dataId: object): void;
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
  ...poolKernels(true),
  BatchMatMul: ownKernel,
  StridedSlice(call, stock) {
    // The package's own fails when the strides are left out.
    const attrs = call.attrs as tf.StridedSliceAttrs;
    const strides = attrs.strides ?? attrs.begin.map(() => 1);
    return stock({ ...call, attrs: { ...attrs, strides } as never });
  },
  ResizeNearestNeighborGrad: unlessByCentres('ResizeNearestNeighborGrad'),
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
  // A decoded image is bytes that are only called int32 until they have been cast to it.
  Cast: ({ inputs: { x }, attrs }) =>
    x.dtype === (attrs as tf.CastAttrs).dtype && x.dtype !== 'int32' ? share(x) : undefined,
  Reshape: ({ inputs: { x }, attrs }) =>
    tf.util.arraysEqual(x.shape, (attrs as tf.ReshapeAttrs).shape) ? share(x) : undefined,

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

  // This one is new, for the gradients in `gradients/`.
  BroadcastTo: ({ inputs: { x }, attrs }) =>
    tf.tidy(() =>
      execute('BroadcastTo', x, [x, tf.tensor1d((attrs as tf.BroadCastToAttrs).shape, 'int32')]),
    ),
};

const nativeBackend = (): Native => tf.findBackend('tensorflow') as unknown as Native;

/** Another reference to the same data. */
function share({ dataId, shape, dtype }: tf.Tensor): tf.TensorInfo {
  nativeBackend().incRef(dataId);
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
