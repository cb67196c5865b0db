// Moves a step's random draws to the device.
//
// `randomUniform`, `randomNormal` and `truncatedNormal` have no kernel. Each makes a generator and
// a `TensorBuffer`, fills the buffer in a loop and calls `toTensor`. The ops themselves cannot be
// replaced, since programs have imported them by now. So the buffer is made with one element, which
// ends the loop, and `toTensor` draws on the device with the generator's settings.
import * as tf from '@tensorflow/tfjs';
import { DeviceKernel, type Distribution } from '../../backend/device.js';
import { specOf } from '../../backend/graph.js';
import { infoOf, toSeed } from './kernels.js';
import { type LazyBackend, lazyBackend } from './lazy-backend.js';

/** The two generators of TensorFlow.js, which it does not export. */
type Generator = { nextValue(): number } & (
  | { min: number; range: number }
  | { mean: number; stdDev: number }
);

/** The distribution of each op, by the name of its scope. */
const DISTRIBUTIONS = new Map<string | undefined, Distribution>([
  ['randomUniform__op', 'uniform'],
  ['randomNormal__op', 'normal'],
  ['truncatedNormal__op', 'truncatedNormal'],
]);

/** The generator of the op that is running, and whether the op was given a seed. */
let current: { generator: Generator; hasSeed: boolean; random: () => number };

/** The seed of one draw. In a trace it is an input, so that each replay draws anew. */
export function drawSeed(backend: LazyBackend): tf.Tensor {
  if (!backend.trace) return tf.scalar(toSeed(Math.random()), 'int32');
  const seed = backend.create(specOf([], 'int32'));
  backend.trace.seeds.push(seed);
  return tf.engine().makeTensorFromTensorInfo(infoOf(seed));
}

export function interceptDraws(): void {
  for (const op of [tf.randomUniform, tf.randomNormal]) watchGenerator(generatorPrototype(op));

  const { prototype } = tf.TensorBuffer;
  onAssignment(prototype, 'size', (_, size) => (distributionInStep() ? 1 : size));
  const { toTensor } = prototype;
  prototype.toTensor = function (this: tf.TensorBuffer<tf.Rank>) {
    const distribution = distributionInStep();
    if (!distribution) return toTensor.call(this);
    // A seed that the user gave must draw the same numbers on every backend.
    if (current.hasSeed) return finishOnHost(this);
    const isInteger = distribution === 'uniform' && this.dtype !== 'float32';
    return isInteger ? drawIntegers(this) : drawOnDevice(distribution, this);
  };
}

function distributionInStep(): Distribution | undefined {
  const distribution = DISTRIBUTIONS.get(tf.engine().state.activeScope?.name);
  return distribution && lazyBackend()?.mode.isStep ? distribution : undefined;
}

function drawOnDevice(
  distribution: Distribution,
  { shape, dtype }: tf.TensorBuffer<tf.Rank>,
): tf.Tensor {
  const { generator } = current;
  const seed = drawSeed(lazyBackend() as LazyBackend);
  const draws = tf.engine().runKernel(DeviceKernel.random, { seed }, { distribution, shape });
  const [scale, shift] =
    'range' in generator ? [generator.range, generator.min] : [generator.stdDev, generator.mean];
  const scaled = tf.add(tf.mul(draws as tf.Tensor, scale), shift);
  return dtype === 'float32' ? scaled : tf.cast(tf.round(scaled), dtype);
}

/**
 * Integers are drawn on the host. The device draws in float32, which would skip some integers of a
 * wide range, and could round up to the range's excluded end.
 */
function drawIntegers(buffer: tf.TensorBuffer<tf.Rank>): tf.Tensor {
  Object.assign(current.generator, { random: Math.random });
  buffer.values[0] = current.generator.nextValue();
  return finishOnHost(buffer);
}

function finishOnHost({ shape, dtype, values: [first] }: tf.TensorBuffer<tf.Rank>): tf.Tensor {
  const values = tf.util.getTypedArrayFromDType(dtype, tf.util.sizeFromShape(shape));
  for (let index = 0; index < values.length; index++)
    values[index] = index === 0 ? first : current.generator.nextValue();
  return tf.engine().makeTensor(values, shape, dtype);
}

/**
 * Sets `current` whenever a step constructs a generator. The constructor sets `dtype`, calls
 * `Math.random` only if it has no seed, and then sets `random`. So a stub for `Math.random` between
 * those two assignments shows whether there is a seed.
 */
function watchGenerator(prototype: object): void {
  onAssignment(prototype, 'dtype', (generator, dtype) => {
    if (!distributionInStep()) return dtype;
    current = { generator: generator as Generator, hasSeed: true, random: Math.random };
    Math.random = () => {
      current.hasSeed = false;
      return 0.5;
    };
    return dtype;
  });
  onAssignment(prototype, 'random', (_, stream) => {
    if (distributionInStep()) Math.random = current.random;
    return stream;
  });
}

/** Finds the prototype of an op's generator, by watching the op construct one. */
function generatorPrototype(op: (shape: number[], ...rest: never[]) => tf.Tensor): object {
  let prototype = {};
  onAssignment(Object.prototype, 'random', (generator, stream) => {
    prototype = Object.getPrototypeOf(generator);
    return stream;
  });
  try {
    op([0]).dispose();
  } finally {
    Reflect.deleteProperty(Object.prototype, 'random');
  }
  return prototype;
}

/** When an object with this prototype first sets `field`, stores what `intercept` returns. */
function onAssignment(
  prototype: object,
  field: string,
  intercept: (object: object, value: unknown) => unknown,
): void {
  Object.defineProperty(prototype, field, {
    configurable: true,
    set(given: unknown) {
      const value = intercept(this, given);
      const flags = { writable: true, enumerable: true, configurable: true };
      Object.defineProperty(this, field, { value, ...flags });
    },
  });
}
