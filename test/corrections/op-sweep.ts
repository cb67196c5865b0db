// Checks each case on a backend. The reference is plain JavaScript's forward pass, and finite differences.
import { useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import seedrandom from 'seedrandom';
import { expect, test } from 'vitest';
import { cases } from './op-cases';

const STEP = 2e-3;

/** A case's inputs: evenly spaced, all different and none 0, so that no small step crosses a kink. */
export function inputsOf({ name, shapes }) {
  const random = seedrandom.alea(name);
  const count = shapes.reduce((sum, shape) => sum + tf.util.sizeFromShape(shape), 0);
  const gap = Math.max(0.011, 1.9 / count);
  const pool = Array.from({ length: count }, (_, index) => [
    random(),
    (index - (count >> 1) + 0.45) * gap,
  ]);
  const values = pool.sort(([a], [b]) => a - b).map(([, value]) => Math.fround(value));
  return shapes.map((shape) => values.splice(0, tf.util.sizeFromShape(shape)));
}

/** Uneven weights, so that a misplaced element shows. */
export const weightsOf = (size, phase) =>
  Array.from({ length: size }, (_, index) => Math.cos(phase + 2 * index));
const weigh = (x, phase) => x.mul(tf.tensor(weightsOf(x.size, phase), x.shape)).sum();

/** The sine gives even a linear op a second derivative. */
const lossOf =
  (op) =>
  (...xs) =>
    weigh(op(...xs).sin(), 1);
/** The slope of the loss in one direction. Its gradient is a product with the second derivatives. */
const slopeOf =
  (op) =>
  (...xs) =>
    tf.addN(
      tf
        .grads(lossOf(op))(xs)
        .map((dx) => weigh(dx, 2)),
    );

const flat = (tensors) => tensors.flatMap((tensor) => [...tensor.dataSync()]);
const tensorsOf = ({ shapes }, inputs) =>
  inputs.map((values, index) => tf.tensor(values, shapes[index]));

/** The result and its first two derivatives. The inputs are variables, which XLA keeps on its device. */
export async function compute(each) {
  const xs = tf.tidy(() => tensorsOf(each, inputsOf(each)).map((x) => x.variable()));
  const parts = tf.tidy(() => [
    [each.op(...xs).clone()],
    tf.grads(lossOf(each.op))(xs),
    tf.grads(slopeOf(each.op))(xs),
  ]);
  const [values, first, second] = await Promise.all(
    parts.map(async (part) =>
      (await Promise.all(part.map((x) => x.data()))).flatMap((all) => [...all]),
    ),
  );
  const { shape } = parts[0][0];
  tf.dispose([xs, parts]);
  return { shape, values, first, second };
}

function finiteDifferences(each) {
  const inputs = inputsOf(each);
  const at = (moved, use) => tf.tidy(() => use(tensorsOf(each, moved)));
  const forward = (moved) => at(moved, (xs) => flat([each.op(...xs)]));
  const values = forward(inputs);
  const weights = weightsOf(values.length, 1);
  const first = inputs.flatMap((input, which) =>
    input.map((value, index) => {
      const [up, down] = [STEP, -STEP].map((step) =>
        forward(inputs.with(which, input.with(index, value + step))),
      );
      return values.reduce(
        (sum, y, i) => sum + (weights[i] * Math.cos(y) * (up[i] - down[i])) / (2 * STEP),
        0,
      );
    }),
  );
  const [up, down] = [STEP, -STEP].map((step) =>
    at(
      inputs.map((input) =>
        weightsOf(input.length, 2).map((weight, index) => input[index] + step * weight),
      ),
      (xs) => flat(tf.grads(lossOf(each.op))(xs)),
    ),
  );
  const second = up.map((value, index) => (value - down[index]) / (2 * STEP));
  return { shape: at(inputs, (xs) => each.op(...xs).shape), values, first, second };
}

const TOLERANCES = { values: 1e-4, first: 3e-3, second: 1e-2 };

export function expectAgreement(actual, expected) {
  expect(actual.shape).toEqual(expected.shape);
  for (const [part, tolerance] of Object.entries(TOLERANCES)) {
    expect(actual[part], part).toHaveLength(expected[part].length);
    const errors = expected[part].map((value, index) => Math.abs(value - actual[part][index]));
    const scale = Math.max(1, ...expected[part].map(Math.abs));
    expect(Math.max(...errors) / scale, `the error in ${part}`).toBeLessThan(tolerance);
  }
}

const references = new Map();
const use = (name, options = {}) => useBackend(name, { log() {}, ...options });

/** Checks one case on a backend, and that it leaves nothing in memory. */
export async function check(each, backend, options = {}) {
  if (!references.has(each)) {
    await use('cpu');
    references.set(each, finiteDifferences(each));
  }
  await use(backend, options);
  const inMemory = () => [tf.memory().numTensors, tf.backend().numDataIds()];
  const before = inMemory();
  expectAgreement(await compute(each), references.get(each));
  expect(inMemory(), 'what is left in memory').toEqual(before);
}

const size = (max) => fc.integer({ min: 1, max });
const pair = (each) => fc.tuple(each, each);

/** A convolution or a pool of any geometry. */
const windowed = fc
  .record({
    kind: fc.constantFrom('conv2d', 'depthwiseConv2d', 'fused', 'maxPool', 'avgPool'),
    extra: pair(fc.nat(3)),
    window: pair(size(3)),
    steps: pair(size(3)),
    isDilated: fc.boolean(),
    pad: fc.constantFrom('same', 'valid', 0, 1),
    channels: size(2),
  })
  .filter(({ kind, window, pad }) => !(kind.endsWith('Pool') && pad === 1 && window.includes(1)))
  .map((geometry) => {
    const { kind, extra, window, steps, pad, channels } = geometry;
    const isDilated = geometry.isDilated && !kind.endsWith('Pool');
    const [strides, dilations] = isDilated ? [1, steps] : [steps, [1, 1]];
    const image = [
      1,
      ...window.map((length, axis) => (length - 1) * dilations[axis] + 1 + extra[axis]),
      channels,
    ];
    const shapes = kind.endsWith('Pool') ? [image] : [image, [...window, channels, 2]];
    const op = {
      conv2d: (x, w) => tf.conv2d(x, w, strides, pad, 'NHWC', dilations),
      depthwiseConv2d: (x, w) => tf.depthwiseConv2d(x, w, strides, pad, 'NHWC', dilations),
      fused: (x, filter) => tf.fused.conv2d({ x, filter, strides, pad, dilations }),
      maxPool: (x) => tf.maxPool(x.sub(1), window, strides, pad),
      avgPool: (x) => tf.avgPool(x, window, strides, pad),
    }[kind];
    return { name: JSON.stringify(geometry), shapes, op };
  });

export function sweep(backend, options = {}, numRuns = 300) {
  test.each(cases.map((each) => [each.name, each]))('%s', (_, each) =>
    check(each, backend, options),
  );

  test('convolutions and pools of any geometry', () =>
    fc.assert(
      fc.asyncProperty(windowed, (each) => check(each, backend, options)),
      { numRuns },
    ));
}
