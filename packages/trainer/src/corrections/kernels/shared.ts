// Kernels that several backends get wrong or lack. A backend's own table takes precedence.
import * as tf from '@tensorflow/tfjs';
import { FAMILIES } from '../convolution-families.js';
import { resizeBackprop } from '../resize-backprop.js';
import { runKernel, sizeOf } from '../shapes.js';
import { reverseSome, selectionOf } from '../strided-slice.js';
import { convolutionKernels } from './convolutions.js';
import { einsum } from './einsum.js';
import type { Kernel, Kernels } from './kernel.js';
import { poolKernels } from './pools.js';

const { arraysEqual } = tf.util;

/** Makes a negative axis positive, because the stock kernels fail on a negative one. */
const withPositiveAxis: Kernel = (call, stock) => {
  const attrs = call.attrs as { axis: number };
  const axis = attrs.axis + call.inputs.x.rank;
  return attrs.axis < 0 ? stock({ ...call, attrs: { ...attrs, axis } as never }) : undefined;
};

/** The stock ones ignore `halfPixelCenters`, and some mix up the height and the width. */
function resizeGradient(kernel: string): Kernel {
  return ({ inputs: { dy, images }, attrs }) =>
    tf.tidy(() =>
      resizeBackprop(dy, images.shape, (line, _, size) =>
        runKernel(kernel, { images: line }, { ...(attrs as object), size }),
      ),
    );
}

export const SHARED: Kernels = {
  ...Object.assign({}, ...FAMILIES.map((family) => convolutionKernels(family))),
  // The stock gradients count the padding in a mean, or lose a maximum that is negative.
  ...poolKernels(false),

  Cumsum: withPositiveAxis,
  Cumprod: withPositiveAxis,
  GatherV2: withPositiveAxis,

  // The stock ones fail when the two sides differ in type, or read one's bits as the other's.
  Select({ inputs: { condition, t, e } }) {
    if (t.dtype === e.dtype) return undefined;
    const type = tf.upcastType(t.dtype, e.dtype);
    return tf.tidy(() => tf.where(condition, tf.cast(t, type), tf.cast(e, type)));
  },

  // The stock ones take no ellipsis, and build the whole product before they add it up.
  Einsum: einsum,

  ResizeBilinearGrad: resizeGradient('ResizeBilinear'),
  ResizeNearestNeighborGrad(call, stock) {
    const { dy, images } = call.inputs;
    const [batch, height, width, channels] = images.shape as number[];
    const [down, across] = [1, 2].map((axis) => dy.shape[axis] / images.shape[axis]);
    const isUpsampling =
      [down, across].every(Number.isInteger) &&
      !(call.attrs as tf.ResizeBilinearAttrs).alignCorners;
    if (!isUpsampling) return resizeGradient('ResizeNearestNeighbor')(call, stock);
    return tf.tidy(() =>
      tf.reshape(
        tf.sum(tf.reshape(dy, [batch * height, down, width, across, channels]), [1, 3]),
        images.shape,
      ),
    );
  },

  // The stock ones pair the wrong matrices when a batch is broadcast along only some of its axes.
  BatchMatMul({ inputs: { a, b }, attrs }) {
    const batches = [a, b].map(({ shape }) => shape.slice(0, -2));
    if (arraysEqual(batches[0], batches[1]) || batches.some((batch) => sizeOf(batch) === 1))
      return undefined;
    const batch = tf.backend_util.assertAndGetBroadcastShape(batches[0], batches[1]);
    const whole = (x: tf.Tensor): tf.Tensor => tf.broadcastTo(x, [...batch, ...x.shape.slice(-2)]);
    return tf.tidy(() => runKernel('BatchMatMul', { a: whole(a), b: whole(b) }, attrs));
  },

  // The stock ones lose track of the axes when a mask adds or drops one.
  StridedSlice({ inputs: { x }, attrs }) {
    const { newAxisMask, shrinkAxisMask, ellipsisMask } = attrs as tf.StridedSliceAttrs;
    if (!(newAxisMask || shrinkAxisMask || ellipsisMask)) return undefined;
    const { lowest, steps, counts, backwards, resultShape } = selectionOf(x.shape, attrs);
    const ends = lowest.map((start, axis) => start + counts[axis] * steps[axis]);
    return tf.tidy(() =>
      tf.reshape(reverseSome(tf.stridedSlice(x, lowest, ends, steps), backwards), resultShape),
    );
  },

  // The stock ones expect one mean and variance per channel, and misapply or refuse other shapes.
  FusedBatchNorm({ inputs: { x, ...statistics }, attrs }) {
    const isPerChannel = (each?: tf.Tensor): boolean =>
      !each || arraysEqual(each.shape, x.shape.slice(3));
    if (x.rank === 4 && Object.values(statistics).every(isPerChannel)) return undefined;
    const { mean, variance, scale, offset } = statistics;
    return tf.tidy(() => {
      const inverseStd = tf.rsqrt(
        tf.add(variance, (attrs as tf.FusedBatchNormAttrs).varianceEpsilon),
      );
      const scaled = tf.mul(tf.sub(x, mean), scale ? tf.mul(inverseStd, scale) : inverseStd);
      return offset ? tf.add(scaled, offset) : scaled;
    });
  },
};
