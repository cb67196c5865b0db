// WebGPU's shaders that are wrong or do not compile. See `backend/webgpu/failures.ts` for any that are left.
import * as tf from '@tensorflow/tfjs';
import { around, runKernel } from '../shapes.js';
import type { Kernel, Kernels } from './kernel.js';
import { poolKernels } from './pools.js';
import { SHARED } from './shared.js';

/** The shaders go up to rank 4, and only forwards. */
function cumulative(kernel: string): Kernel {
  return ({ inputs: { x }, attrs }) => {
    const { axis, exclusive, reverse } = attrs as tf.CumsumAttrs;
    if (!reverse && axis >= 0 && x.rank <= 4) return undefined;
    const flip = (lines: tf.Tensor): tf.Tensor => (reverse ? tf.reverse(lines, 1) : lines);
    return tf.tidy(() => {
      const lines = flip(around(x, axis < 0 ? axis + x.rank : axis));
      return tf.reshape(
        flip(runKernel(kernel, { x: lines }, { axis: 1, exclusive, reverse: false })),
        x.shape,
      );
    });
  };
}

/** The shader that broadcasts a vector or a scalar goes up to rank 4. */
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

/** Its own gradients of means count the padding. */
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

  // It only relabels integers as floats, and a transpose of them then fails. Adding 0 converts them.
  Cast(call, stock) {
    const isWidening =
      ['bool', 'int32'].includes(call.inputs.x.dtype) &&
      (call.attrs as tf.CastAttrs).dtype === 'float32';
    if (!isWidening) return undefined;
    return tf.tidy(() => tf.add(tf.engine().makeTensorFromTensorInfo(stock(call)), 0));
  },

  // It takes only floats.
  Transpose: ({ inputs: { x }, attrs }) =>
    ['bool', 'int32'].includes(x.dtype)
      ? tf.tidy(() => tf.cast(runKernel('Transpose', { x: tf.cast(x, 'float32') }, attrs), x.dtype))
      : undefined,
};
