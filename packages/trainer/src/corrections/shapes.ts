// Small functions of shapes that gradients and kernels share.
import * as tf from '@tensorflow/tfjs';

export const sizeOf: (shape: number[]) => number = tf.util.sizeFromShape;

/** Runs a kernel that has no op of its own. */
export function runKernel(name: string, inputs: object, attrs: object = {}): tf.Tensor {
  return tf.engine().runKernel(name, inputs as never, attrs as never) as tf.Tensor;
}

/** Undoes a broadcast: adds up the axes along which a tensor of this shape was repeated. */
export function sumTo(x: tf.Tensor, shape: number[]): tf.Tensor {
  if (tf.util.arraysEqual(x.shape, shape)) return x;
  // The stock `getReductionAxes` would miss an axis that was repeated 0 times.
  const added = x.rank - shape.length;
  const axes = [...x.shape.keys()].filter((axis) => x.shape[axis] !== shape[axis - added]);
  return tf.reshape(axes.length > 0 ? tf.sum(x, axes) : x, shape);
}

/** Whether broadcasting `part` to `whole` repeats it along leading axes only. */
export function isLeadingBroadcast(part: number[], whole: number[]): boolean {
  const first = part.findIndex((size) => size !== 1);
  return first < 0 || tf.util.arraysEqual(part.slice(first), whole.slice(first - part.length));
}

/** Broadcasts `x` without `tf.broadcastTo`, which tiles and is slow on most backends. */
export function broadcast(x: tf.Tensor, shape: number[]): tf.Tensor {
  if (tf.util.arraysEqual(x.shape, shape)) return x;
  if (!tf.getKernel('BroadcastTo', tf.getBackend())) return tf.mul(x, tf.fill(shape, 1));
  return runKernel('BroadcastTo', { x }, { shape });
}

/** Reshapes `x` to `[all axes before, the axis, all axes after]`. Every kernel takes rank 3. */
export function reshapeAroundAxis(x: tf.Tensor, axis: number): tf.Tensor3D {
  const { shape } = x;
  return tf.reshape(x, [sizeOf(shape.slice(0, axis)), shape[axis], sizeOf(shape.slice(axis + 1))]);
}

export function sliceAxis(x: tf.Tensor, axis: number, start: number, length: number): tf.Tensor {
  return tf.slice(x, x.shape.map(() => 0).with(axis, start), x.shape.with(axis, length));
}

export function padAxis(x: tf.Tensor, axis: number, before: number, after: number): tf.Tensor {
  if (before + after === 0) return x;
  return tf.pad(
    x,
    x.shape.map((_, each): [number, number] => (each === axis ? [before, after] : [0, 0])),
  );
}

/** Undoes a strided slice: puts the elements back in their places in a tensor of zeros. */
export function unslice(
  x: tf.Tensor,
  shape: number[],
  begin: number[],
  strides: number[],
): tf.Tensor {
  if (x.size === 0) return tf.fill(shape, 0);
  let spread = x;
  for (const [axis, stride] of strides.entries()) {
    const count = x.shape[axis];
    if (stride === 1 || count === 1) continue;
    const [before, , after] = reshapeAroundAxis(spread, axis).shape;
    const withGaps = padAxis(
      tf.reshape(spread, [before * count, after]),
      1,
      0,
      (stride - 1) * after,
    );
    const length = Math.min(count * stride, shape[axis] - begin[axis]);
    spread = sliceAxis(
      tf.reshape(withGaps, spread.shape.with(axis, count * stride)),
      axis,
      0,
      length,
    );
  }
  return tf.pad(
    spread,
    shape.map((size, axis): [number, number] => [
      begin[axis],
      size - begin[axis] - spread.shape[axis],
    ]),
  );
}
