// The proof that a backend trains. On CUDA each part needs something else: the convolutions cuDNN,
// the matrix product cuBLAS, and Adam's square root ptxas and libdevice.
import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';

/** The relative difference that is allowed. Rounding may tip a ReLU, but stays far below this. */
const TOLERANCE = 0.01;

/**
 * Takes one Adam step on the current backend and one on the plain JavaScript backend.
 *
 * @throws `ERR_SETUP_FAILED` if the loss, a gradient or an update differs by more than rounding.
 */
export async function compareWithCpu(): Promise<void> {
  const backend = tf.getBackend();
  const actual = await takeStep();
  await tf.setBackend('cpu');
  // Otherwise its first write prints advice to install the native package.
  Object.assign(tf.backend(), { firstUse: false });
  for (const [name, expected] of await takeStep()) {
    const difference = expected.map((value, index) => value - (actual.get(name)?.[index] ?? 0));
    const error = Math.hypot(...difference) / Math.hypot(...expected);
    if (error <= TOLERANCE) continue;
    throw new SidelogError(
      'ERR_SETUP_FAILED',
      `${backend} computes wrongly: ${name} is ${(100 * error).toFixed(1)}% off the CPU's`,
    );
  }
}

/** Gives the loss, and the gradient and the update of each weight, by name. */
async function takeStep(): Promise<Map<string, Float32Array>> {
  const images = pattern([8, 12, 12, 4], 1) as tf.Tensor4D;
  const targets = pattern([8, 10], 1);
  const initial = {
    'the first filter': pattern([3, 3, 4, 16], 0.2),
    'the second filter': pattern([3, 3, 16, 8], 0.2),
    'the dense layer': pattern([8 * 8 * 8, 10], 0.1),
  };
  const weights = Object.values(initial).map((values) => tf.variable(values));
  const { value, grads } = tf.variableGrads(() => {
    const [first, second, dense] = weights as tf.Tensor[] as [tf.Tensor4D, tf.Tensor4D, tf.Tensor];
    const hidden = tf.relu(tf.conv2d(images, first, 1, 'valid'));
    const features = tf.relu(tf.conv2d(hidden, second, 1, 'valid'));
    return tf.mean(tf.square(tf.sub(tf.matMul(tf.reshape(features, [8, -1]), dense), targets)));
  }, weights);
  // With the default epsilon, Adam would turn a gradient that is only rounding error into a full
  // step.
  tf.train.adam(0.01, 0.9, 0.999, 1e-3).applyGradients(grads as Record<string, tf.Variable>);

  const tensors = new Map<string, tf.Tensor>([['the loss', value]]);
  for (const [index, [name, before]] of Object.entries(initial).entries()) {
    tensors.set(`the gradient of ${name}`, grads[weights[index].name]);
    tensors.set(`the update of ${name}`, tf.sub(weights[index], before));
  }
  const results = new Map<string, Float32Array>();
  for (const [name, tensor] of tensors) results.set(name, await tensor.data<'float32'>());
  return results;
}

/** Values that look random, and are the same on every backend. */
function pattern(shape: number[], scale: number): tf.Tensor {
  const length = tf.util.sizeFromShape(shape);
  const values = Float32Array.from(
    { length },
    (_, index) => scale * Math.sin(index * index + length),
  );
  return tf.tensor(values, shape);
}
