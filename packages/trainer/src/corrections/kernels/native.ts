// Replaces the native kernels that are missing, wrong or slow, or whose rounding varies from run to
// run.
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

/** The kernels that the native package lacks. They run in plain JavaScript. */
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
function sharedIfHalfPixel(name: string): Kernel {
  return (call, stock) =>
    (call.attrs as tf.ResizeBilinearAttrs).halfPixelCenters ? SHARED[name](call, stock) : undefined;
}

function ofBooleans(op: (a: tf.Tensor, b: tf.Tensor) => tf.Tensor): Kernel {
  return ({ inputs: { a, b } }) => (a.dtype === 'bool' ? op(a, b) : undefined);
}

export const NATIVE: Kernels = {
  // TensorFlow's own kernels for these are right, and faster than those in `SHARED`.
  ...poolKernels(true),
  BatchMatMul: ownKernel,
  StridedSlice(call, stock) {
    // The package's own fails when the strides are left out.
    const attrs = call.attrs as tf.StridedSliceAttrs;
    const strides = attrs.strides ?? attrs.begin.map(() => 1);
    return stock({ ...call, attrs: { ...attrs, strides } as never });
  },
  ResizeNearestNeighborGrad: sharedIfHalfPixel('ResizeNearestNeighborGrad'),
  ResizeBilinearGrad: sharedIfHalfPixel('ResizeBilinearGrad'),

  // TensorFlow's own gives each of several tied maxima the whole gradient.
  MaxPool3DGrad: SHARED.MaxPool3DGrad,

  ...Object.fromEntries(ON_HOST.map((name) => [name, hostKernel(name) as Kernel])),
  Multinomial: multinomial,

  // TensorFlow does no arithmetic on booleans.
  Multiply: ofBooleans(tf.logicalAnd),
  Minimum: ofBooleans(tf.logicalAnd),
  Maximum: ofBooleans(tf.logicalOr),

  // The package's own casts its input to float32, but tells the op the type from before the cast.
  Mean({ inputs: { x }, attrs }) {
    const { axis, keepDims } = attrs as tf.MeanAttrs;
    if (x.dtype === 'float32') return undefined;
    return tf.tidy(() => tf.mean(tf.cast(x, 'float32'), axis, keepDims));
  },

  // Gradients are full of casts and reshapes that change nothing, so those share their input's
  // data. A cast to int32 always runs, because a decoded image is labelled int32 but holds bytes
  // until then.
  Cast: ({ inputs: { x }, attrs }) =>
    x.dtype === (attrs as tf.CastAttrs).dtype && x.dtype !== 'int32' ? share(x) : undefined,
  Reshape: ({ inputs: { x }, attrs }) =>
    tf.util.arraysEqual(x.shape, (attrs as tf.ReshapeAttrs).shape) ? share(x) : undefined,

  // TensorFlow starts its sum with whichever input it may overwrite, so its rounding varies. This
  // adds in a fixed order.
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

  // The package has no such kernel. The gradients in `../gradients/` use it.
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
