// The gradients in `corrections/` broadcast and sum tensors of higher ranks than the stock WebGPU
// kernels take.
import * as tf from '@tensorflow/tfjs';

/** The highest rank that the backend's shaders can index. */
const MAX_RANK = 6;

let replaced = false;

/** Adds the kernel `BroadcastTo`, and lets `Sum` take any rank. */
export function replaceKernels(): void {
  if (replaced) return;
  replaced = true;

  // Without it, a broadcast is a `Tile`, which from rank 5 needs a synchronous read.
  tf.registerKernel({
    kernelName: 'BroadcastTo',
    backendName: 'webgpu',
    kernelFunc: ({ inputs, attrs }) => {
      const x = inputs.x as tf.Tensor;
      return tf.tidy(() => tf.mul(x, tf.fill(attrs?.shape as number[], 1, x.dtype)));
    },
  });

  const stockSum = tf.getKernel('Sum', 'webgpu');
  tf.unregisterKernel('Sum', 'webgpu');
  tf.registerKernel({
    ...stockSum,
    kernelFunc: (call) => {
      const x = call.inputs.x as tf.Tensor;
      if (x.shape.length <= MAX_RANK) return stockSum.kernelFunc(call);
      return sumAxisByAxis(x, call.attrs as unknown as tf.SumAttrs);
    },
  });
}

function sumAxisByAxis(x: tf.Tensor, { axis, keepDims }: tf.SumAttrs): tf.Tensor {
  const axes = tf.util.parseAxisParam(axis, x.shape);
  const shape = [...x.shape];
  return tf.tidy(() => {
    let total = x;
    for (const index of axes.filter((each) => shape[each] !== 1)) {
      const before = tf.util.sizeFromShape(shape.slice(0, index));
      const after = tf.util.sizeFromShape(shape.slice(index + 1));
      total = tf.sum(tf.reshape(total, [before, shape[index], after]), 1);
      shape[index] = 1;
    }
    return tf.reshape(total, keepDims ? shape : shape.filter((_, index) => !axes.includes(index)));
  });
}
