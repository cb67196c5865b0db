import { runScript } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import seedrandom from 'seedrandom';
import { beforeAll, expect, test } from 'vitest';
import { BoxDetector, COCO_80_CLASSES, COCO_91_CLASSES } from '../../dist/detection/index.js';
import { detectWithTfjs } from './reference';

beforeAll(() => tf.setBackend('cpu'));

function randomOutputs(seed, batch, count, classes, classAgnostic) {
  const random = seedrandom(`${seed}`);
  const filled = (shape, next) => ({
    data: Float32Array.from({ length: shape.reduce((a, b) => a * b) }, next),
    shape,
  });
  const rois = filled([batch, count, 4], () => 100 * random() - 10);
  for (let i = 0; i < rois.data.length; i++)
    if (i % 4 >= 2) rois.data[i] = rois.data[i - 2] + 5 + 60 * random();
  return {
    classLogits: filled([batch, count, classes], () => 6 * random()),
    boxDeltas: filled([batch, count, classAgnostic ? 8 : 4 * classes], () =>
      random() < 0.02 ? 40 : 6 * random() - 3,
    ),
    rois,
    imageInfo: filled([batch, 5], () => 80 + Math.floor(40 * random())),
  };
}

test("agrees with tfjs's own ops in every mode", () => {
  const options = fc.record({
    mode: fc.constantFrom('plain', 'batched'),
    iouThreshold: fc.constantFrom(0.2, 0.5, 0.7),
    scoreThreshold: fc.constantFrom(0, 0.05, 0.4),
    detectionsPerImage: fc.constantFrom(3, 100),
    candidates: fc.constantFrom(7, 1000),
    classAgnostic: fc.boolean(),
  });
  const between = (min, max) => fc.integer({ min, max });
  fc.assert(
    fc.property(
      fc.nat(),
      between(1, 3),
      between(1, 40),
      between(2, 6),
      options,
      (seed, batch, count, classes, options) => {
        const outputs = randomOutputs(seed, batch, count, classes, options.classAgnostic);
        const near = ({ box, score, classId }) => ({
          box: box.map((x) => expect.closeTo(x, 2)),
          score: expect.closeTo(score, 5),
          classId,
        });
        expect(new BoxDetector(options).detect(outputs)).toEqual(
          detectWithTfjs(outputs, options).map((list) => list.map(near)),
        );
      },
    ),
  );
});

/** One 100×100 image with two classes; each row is a roi, its logits and its shared deltas. */
function image(rows) {
  const part = (pick, width) => ({ data: rows.flatMap(pick), shape: [1, rows.length, width] });
  return {
    rois: part(([roi]) => roi, 4),
    classLogits: part(([, logits = [0, 9, 0]]) => logits, 3),
    boxDeltas: part(([, , deltas = [0, 0, 0, 0]]) => [9, 9, 9, 9, ...deltas], 8),
    imageInfo: { data: [100, 100, 1, 100, 100], shape: [1, 5] },
  };
}

const [A, B] = [
  [0, 0, 9, 9],
  [50, 50, 69, 69],
];

test.each([
  ['no rois', [], []],
  ['only background', [[A, [9, 0, 0]]], []],
  [
    'ties, by roi and then class',
    [
      [B, [0, 5, 5]],
      [A, [0, 5, 5]],
    ],
    [
      [1, B],
      [2, B],
      [1, A],
      [2, A],
    ],
  ],
  [
    'equal boxes',
    [[A], [A], [A, [0, 0, 8]]],
    [
      [1, A],
      [2, A],
    ],
  ],
  [
    'an overlap of exactly the threshold',
    [[[0, 0, 10, 10]], [[0, 0, 10, 5]]],
    [
      [1, [0, 0, 10, 10]],
      [1, [0, 0, 10, 5]],
    ],
  ],
  [
    'boxes off the image',
    [[[-20, 90, 10, 130]], [[200, 200, 220, 220]]],
    [
      [1, [0, 90, 10, 99]],
      [1, [99, 99, 99, 99]],
    ],
  ],
  ['padded rois', [[[0, 0, 0, 0]], [[-1, -1, -1, -1]], [B]], [[1, B]]],
  [
    'NaN',
    [
      [A, [0, 9, Number.NaN]],
      [A, undefined, [0, Number.NaN, 0, 0]],
      [[0, Number.NaN, 9, 9]],
      [A, [0, 1 / 0, 0]],
      [B],
    ],
    [[1, B]],
  ],
  ['huge logits', [[A, [0, 1e4, -1 / 0]]], [[1, A]]],
])('%s', (_, rows, expected) => {
  const [found] = new BoxDetector().detect(image(rows));
  expect(found.map(({ classId, box }) => [classId, box])).toEqual(expected);
});

test.each([
  [
    { boxDeltas: { data: [], shape: [1, 1, 4] } },
    'boxDeltas must have the shape [1, 1, 12 or 8], got [1, 1, 4]',
  ],
  [
    { rois: { data: [1], shape: [1, 1, 4] } },
    'rois has the shape [1, 1, 4], which takes 4 values, but holds 1',
  ],
  [
    { classLogits: { data: [], shape: [1, 3] } },
    'classLogits must have the shape [batch, rois, classes], got [1, 3]',
  ],
  [{ imageInfo: undefined }, 'imageInfo must be { data, shape: [1, 5] }, got undefined'],
])('names wrong shapes %#', (change, message) => {
  expect(() => new BoxDetector().detect({ ...image([[A]]), ...change })).toThrow(message);
});

test("COCO's numberings", () => {
  expect([
    COCO_91_CLASSES.length,
    COCO_91_CLASSES[13],
    COCO_91_CLASSES[67],
    COCO_91_CLASSES[90],
  ]).toEqual([91, 'stop sign', 'dining table', 'toothbrush']);
  expect([COCO_80_CLASSES.length, COCO_80_CLASSES[12], COCO_80_CLASSES[80]]).toEqual([
    81,
    'stop sign',
    'toothbrush',
  ]);
});

test('loads without TensorFlow.js', async () => {
  const { stdout } = await runScript(
    `const { BoxDetector } = await import('@pkg/trainer/detection'); console.log(typeof BoxDetector, typeof _tfengine);`,
  );
  expect(stdout).toBe('function undefined\n');
});
