import * as tf from '@tensorflow/tfjs';
import { isBuiltIn, markBuiltIn } from './built-in.js';

type Gradient = (
  dy: tf.Tensor,
  saved: tf.Tensor[],
  attrs: tf.NamedAttrMap,
) => Record<string, () => tf.Tensor> | undefined;

/** The backends on which the gradients below replace the stock ones. */
const BACKENDS = ['tensorflow', 'xla', 'webgpu'];

/** Gradients that pass over the activations fewer times. `undefined` defers to the stock one. */
const GRADIENTS: Record<string, Gradient> = {
  // The output's sign is the slope. Using the output lets a TensorFlow graph overwrite the input,
  // and these two ops are vectorised, which TensorFlow's ReluGrad is not.
  Relu: (dy, [, y]) =>
    tf.getBackend() === 'tensorflow' && y.dtype === 'float32'
      ? { x: () => tf.mul(dy, tf.sign(y)) }
      : undefined,

  // The stock ones multiply by an array of ones the size of `x`, filled in JavaScript.
  Sum: (dy, [x], { axis }) => ({ x: () => spread(dy, x.shape, axis as number[]) }),
  Mean: (dy, [x], { axis }) => ({
    x: () => spread(tf.div(dy, x.size / dy.size), x.shape, axis as number[]),
  }),

  // The stock one slices and adds once a copy: thousands of ops for one layer normalisation.
  Tile: (dy, [x], attrs) => {
    const split = (attrs.reps as number[]).flatMap((copies, axis) => [copies, x.shape[axis]]);
    const copyAxes = x.shape.map((_, axis) => 2 * axis);
    return { x: () => tf.sum(tf.reshape(dy, split), copyAxes) };
  },

  // Everything but `x` has one value a channel, so the sums can be taken before the factors.
  FusedBatchNorm: (dy, [x, mean, variance, scale], { varianceEpsilon }) => {
    const perChannel = [mean, variance, scale].every((t) => t?.rank === 1 && t.size === x.shape[3]);
    if (!perChannel) return undefined;
    const inverseStd = tf.rsqrt(tf.add(variance, varianceEpsilon as number));
    const gain = tf.mul(inverseStd, scale);
    const dOffset = tf.sum(dy, [0, 1, 2]);
    const dScale = tf.mul(tf.sum(tf.mul(dy, tf.sub(x, mean)), [0, 1, 2]), inverseStd);
    return {
      x: () => tf.mul(dy, gain),
      mean: () => tf.neg(tf.mul(dOffset, gain)),
      variance: () => tf.mul(tf.mul(dScale, gain), tf.mul(inverseStd, -0.5)),
      scale: () => dScale,
      offset: () => dOffset,
    };
  },
};

let replaced = false;

/** Replaces the gradients that waste a fast backend's time. The others keep the stock ones. */
export function replaceGradients(): void {
  if (replaced) return;
  replaced = true;
  for (const [kernelName, gradient] of Object.entries(GRADIENTS)) {
    const stock = tf.getGradient(kernelName);
    // A gradient that the user has registered stays.
    if (!isBuiltIn(stock.gradFunc)) continue;
    tf.registerGradient({
      ...stock,
      outputsToSave: [kernelName === 'Relu'],
      gradFunc: markBuiltIn(
        (dy, saved, attrs) =>
          (BACKENDS.includes(tf.getBackend()) && gradient(dy as tf.Tensor, saved, attrs)) ||
          stock.gradFunc(dy, saved, attrs),
      ),
    });
  }
}

/** Repeats the gradient of a reduction along the axes that were reduced. */
function spread(dy: tf.Tensor, shape: number[], axis: number[]): tf.Tensor {
  const axes = tf.util.parseAxisParam(axis, shape);
  const inputShape = shape.map((size, index) => (axes.includes(index) ? 1 : size));
  const x = tf.reshape(dy, inputShape);
  if (!tf.getKernel('BroadcastTo', tf.getBackend())) return tf.broadcastTo(x, shape);
  return tf.engine().runKernel('BroadcastTo', { x }, { inputShape, shape }) as tf.Tensor;
}
