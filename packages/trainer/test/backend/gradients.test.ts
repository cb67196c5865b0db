import { hasConda } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { AttrType } from '../../dist/backend/native/binding.js';
import { useBackend } from '../../dist/use-backend.js';

/** What `compute` gives on a backend, as plain data. It must leave no tensor behind. */
async function on(backend, compute) {
  await useBackend(backend, { log: () => {} });
  const before = tf.backend().numDataIds();
  const results = tf.tidy(() =>
    [compute()].flat().map((t) => ({ shape: t.shape, values: [...t.dataSync()] })),
  );
  expect(tf.backend().numDataIds()).toBe(before);
  return results;
}

async function expectAgreement(backend, reference, compute, computeReference = compute) {
  const expected = (await on(reference, computeReference)).map(({ shape, values }) => ({
    shape,
    values: values.map((value) => (Number.isNaN(value) ? value : expect.closeTo(value, 3))),
  }));
  expect(await on(backend, compute)).toEqual(expected);
}

const random = (shape, seed = 1) => tf.randomUniform(shape, -1, 1, 'float32', seed);
/** The gradients of `f`, weighted unevenly so that a misplaced element shows. */
const gradients =
  (f, ...shapes) =>
  () =>
    tf.grads((...xs) => {
      const y = f(...xs);
      return y.mul(random(y.shape, 99)).sum();
    })(shapes.map((shape, index) => random(shape, index + 1)));

const size = (max) => fc.integer({ min: 1, max });
const pair = (each) => fc.tuple(each, each);

/**
 * TensorFlow's own op, which unlike the native kernel takes explicit padding. On a CPU it takes no
 * dilation, but a dilated filter is a larger one of which only every so many weights count.
 */
function nativeFilterGradient(x, dy, { filterShape, strides, dilations, pad }) {
  const gaps = [...dilations, 1, 1];
  const spanned = filterShape.map((length, axis) => (length - 1) * gaps[axis] + 1);
  const attrs = [
    { name: 'strides', type: AttrType.int, value: [1, ...strides, 1] },
    {
      name: 'padding',
      type: AttrType.string,
      value: Array.isArray(pad) ? 'EXPLICIT' : pad.toUpperCase(),
    },
    { name: 'explicit_paddings', type: AttrType.int, value: Array.isArray(pad) ? pad.flat() : [] },
  ];
  const inputs = [x, tf.tensor1d(spanned, 'int32'), dy];
  const gradient = tf.backend().executeSingleOutput('Conv2DBackpropFilter', attrs, inputs);
  return tf.stridedSlice(gradient, [0, 0, 0, 0], spanned, gaps);
}

describe('WASM', () => {
  test('takes the gradients of a convolution as plain JavaScript does', async () => {
    const pad = fc.constantFrom('same', 'valid', [
      [0, 0],
      [2, 0],
      [0, 1],
      [0, 0],
    ]);
    await fc.assert(
      fc.asyncProperty(
        pair(size(5)),
        pair(size(3)),
        pair(size(3)),
        pad,
        ([h, w], filter, strides, padding) =>
          expectAgreement('wasm', 'cpu', () =>
            gradients(
              (f) => tf.conv2d(random([2, h + 2, w + 2, 3], 7), f, strides, padding),
              [...filter, 3, 2],
            )(),
          ),
      ),
    );
  });

  test.runIf(hasConda())("has TensorFlow's filter gradient in any geometry", async () => {
    const convolution = fc.record({
      batch: size(3),
      input: pair(fc.integer({ min: 7, max: 11 })),
      filterShape: fc.tuple(size(3), size(3), size(3), size(3)),
      steps: pair(size(3)),
      dilated: fc.boolean(),
      pad: fc.oneof(
        fc.constantFrom('same', 'valid'),
        pair(pair(fc.nat(2))).map((sides) => [[0, 0], ...sides, [0, 0]]),
      ),
    });
    await fc.assert(
      fc.asyncProperty(convolution, async ({ batch, input, filterShape, steps, dilated, pad }) => {
        const [strides, dilations] = dilated ? [[1, 1], steps] : [steps, [1, 1]];
        const shape = [batch, ...input, filterShape[2]];
        const { outShape } = tf.backend_util.computeConv2DInfo(
          shape,
          filterShape,
          strides,
          dilations,
          pad,
        );
        const attrs = { filterShape, strides, dilations, pad, dataFormat: 'NHWC' };
        await expectAgreement(
          'wasm',
          'tensorflow',
          () =>
            tf
              .engine()
              .runKernel(
                'Conv2DBackpropFilter',
                { x: random(shape), dy: random(outShape, 2) },
                attrs,
              ),
          () => nativeFilterGradient(random(shape), random(outShape, 2), attrs),
        );
      }),
      { numRuns: 200 },
    );
  });

  test.each([
    [
      'a depthwise convolution',
      gradients((x, f) => tf.depthwiseConv2d(x, f, 2, 'same'), [2, 5, 5, 3], [3, 3, 3, 2]),
    ],
    ['an embedding', gradients((table) => tf.gather(table, [3, 0, 3]), [5, 4])],
  ])('takes the gradients of %s', (_, compute) => expectAgreement('wasm', 'cpu', compute));
});

describe.runIf(hasConda())('native replacements agree with plain JavaScript', () => {
  const normalise = (x, mean, variance, offset, scale) =>
    tf.batchNorm(x, mean, variance.abs().add(0.5), offset, scale);
  test.each([
    ['relu', gradients(tf.relu, [4, 5])],
    [
      'relu, twice over',
      gradients(
        tf.grad((x) => x.relu().square().sum()),
        [4, 5],
      ),
    ],
    [
      'mean, twice over',
      gradients(
        tf.grad((x) => x.mean(1).square().sum()),
        [4, 5],
      ),
    ],
    ['the sum of a scalar', gradients(tf.sum, [])],
    ['batch normalisation', gradients(normalise, [2, 3, 3, 4], [4], [4], [4], [4])],
    ['batch normalisation of rows', gradients(normalise, [5, 4], [4], [4], [4], [4])],
    ['addN', gradients((...xs) => tf.addN(xs), [3], [3], [3])],
    ['addN of one', () => tf.addN([random([3])])],
    ['step', () => tf.step(tf.tensor([-2, 0, 3, Number.NaN]), 0.25)],
    ['expandDims', () => [0, 1, 2, -1, -3].map((axis) => random([2, 3]).expandDims(axis))],
    [
      'a cast and a reshape to the same',
      gradients((x) => x.cast('float32').reshape([2, 3]), [2, 3]),
    ],
  ])('%s', (_, compute) => expectAgreement('tensorflow', 'cpu', compute));

  test('sum, mean and tile, along any axes', async () => {
    const axes = fc.array(fc.record({ length: size(3), copies: size(3) }), {
      minLength: 1,
      maxLength: 4,
    });
    await fc.assert(
      fc.asyncProperty(axes, fc.boolean(), async (all, keepDims) => {
        const shape = all.map(({ length }) => length);
        const some = all.flatMap(({ copies }, axis) => (copies > 1 ? axis - all.length : []));
        for (const f of [
          (x) => x.sum(some, keepDims),
          (x) => x.mean(some, keepDims),
          (x) => x.tile(all.map(({ copies }) => copies)),
        ]) {
          await expectAgreement('tensorflow', 'cpu', gradients(f, shape));
        }
      }),
      { numRuns: 40 },
    );
  });
});
