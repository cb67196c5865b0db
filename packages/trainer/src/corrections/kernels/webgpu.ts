// Works around WebGPU shaders that are wrong or do not compile. `backend/webgpu/failures.ts` turns
// any remaining compile failure into an error.
import * as tf from '@tensorflow/tfjs';
import { reshapeAroundAxis, runKernel } from '../shapes.js';
import type { Kernel, Kernels } from './kernel.js';
import { poolKernels } from './pools.js';
import { SHARED } from './shared.js';

/** The shaders of `cumsum` and `cumprod` work only up to rank 4, and not in reverse. */
function cumulative(kernel: string): Kernel {
  return ({ inputs: { x }, attrs }) => {
    const { axis, exclusive, reverse } = attrs as tf.CumsumAttrs;
    if (!reverse && axis >= 0 && x.rank <= 4) return undefined;
    const flip = (lines: tf.Tensor): tf.Tensor => (reverse ? tf.reverse(lines, 1) : lines);
    return tf.tidy(() => {
      const lines = flip(reshapeAroundAxis(x, axis < 0 ? axis + x.rank : axis));
      return tf.reshape(
        flip(runKernel(kernel, { x: lines }, { axis: 1, exclusive, reverse: false })),
        x.shape,
      );
    });
  };
}

/** The shader that broadcasts a vector or a scalar works only up to rank 4. */
function binary(kernel: string): Kernel {
  return ({ inputs: { a, b } }) => {
    const large = a.rank > 4 ? a : b;
    if (large.rank <= 4 || Math.min(a.rank, b.rank) > 1) return undefined;
    const asRows = (x: tf.Tensor): tf.Tensor =>
      x === large ? tf.reshape(x, [-1, x.shape[x.rank - 1]]) : x;
    return tf.tidy(() =>
      tf.reshape(runKernel(kernel, { a: asRows(a), b: asRows(b) }), large.shape.with(-1, -1)),
    );
  };
}

const BINARY =
  'Add Sub Multiply RealDiv Maximum Minimum Pow Equal NotEqual Greater GreaterEqual Less LessEqual';

/**
 * WebGPU's own gradients of average pools count the padding, so they are right only without any.
 */
function unlessValid(name: string): Kernel {
  return (call, stock) =>
    (call.attrs as tf.AvgPoolAttrs).pad === 'valid' ? undefined : SHARED[name](call, stock);
}

export const WEBGPU: Kernels = {
  ...poolKernels(true),
  AvgPoolGrad: unlessValid('AvgPoolGrad'),
  AvgPool3DGrad: unlessValid('AvgPool3DGrad'),

  ...Object.fromEntries(BINARY.split(' ').map((kernel) => [kernel, binary(kernel)])),
  Cumsum: cumulative('Cumsum'),
  Cumprod: cumulative('Cumprod'),

  // The stock one only relabels integers as floats, and transposing those then fails. Adding 0
  // really converts them.
  Cast(call, stock) {
    const isWidening =
      ['bool', 'int32'].includes(call.inputs.x.dtype) &&
      (call.attrs as tf.CastAttrs).dtype === 'float32';
    if (!isWidening) return undefined;
    return tf.tidy(() => tf.add(tf.engine().makeTensorFromTensorInfo(stock(call)), 0));
  },

  // The stock one takes only floats.
  Transpose: ({ inputs: { x }, attrs }) =>
    ['bool', 'int32'].includes(x.dtype)
      ? tf.tidy(() => tf.cast(runKernel('Transpose', { x: tf.cast(x, 'float32') }, attrs), x.dtype))
      : undefined,
};
