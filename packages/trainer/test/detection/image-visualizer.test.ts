import { scratchDir } from '@pkg/harness';
import { readEvents } from '@pkg/summary-writer';
import * as tf from '@tensorflow/tfjs';
import { PNG } from 'pngjs';
import { beforeAll, expect, test } from 'vitest';
import { ImageVisualizerHook, Runner } from '../../dist/index.js';

beforeAll(() => tf.setBackend('cpu'));

const SIDE = 400;

/** Runs a hook over batches that are their own outputs, and decodes the pictures. */
async function pictures(hook, maxIters, batchAt) {
  const workDir = scratchDir();
  const runner = new Runner({
    variables: [tf.variable(tf.scalar(0))],
    optimizer: tf.train.sgd(1),
    trainStep: () => ({}),
    maxIters,
    workDir,
    quiet: true,
    hooks: [hook],
  });
  await runner.run({
    *train() {
      for (let iter = 1; ; iter++) yield batchAt(iter);
    },
  });
  const found = [];
  for await (const { tag, step, value } of readEvents(workDir)) {
    const { width, height, data } = PNG.sync.read(Buffer.from(value.files[0]));
    found.push({
      tag,
      step,
      width,
      height,
      data,
      at: (y, x) => [...data.subarray(4 * (y * width + x), 4 * (y * width + x) + 3)],
    });
  }
  return found;
}

test('each picture is its own step, restored and cropped, though the buffers are reused', async () => {
  const images = { data: new Float32Array(2 * SIDE * SIDE * 3), shape: [2, SIDE, SIDE, 3] };
  const [mean, std] = [
    [0.485, 0.456, 0.406],
    [0.229, 0.224, 0.225],
  ];
  const found = await pictures(
    new ImageVisualizerHook({
      interval: 2,
      select: ({ batch, iter }) => {
        for (let i = 0; i < images.data.length; i++)
          images.data[i] = (iter / 255 - mean[i % 3]) / std[i % 3];
        return { ...batch, images };
      },
    }),
    20,
    (iter) => ({
      imageInfo: tf.tensor([
        [330, 350, 1, 0, 0],
        [SIDE, SIDE, 1, 0, 0],
      ]),
      rois: tf.tensor([[[100, 10 * iter, 200, 300]], [[100, 100, 200, 300]]]),
      // The second image's detection scores 0.73, under the threshold.
      classLogits: tf.tensor([[[0, 9]], [[0, 1]]]),
      boxDeltas: tf.zeros([2, 1, 8]),
    }),
  );
  const [first, second] = [0, 1].map((i) => found.filter(({ tag }) => tag === `image_${i}`));
  expect(first.map(({ step }) => step)).toEqual([2, 4, 6, 8, 10, 12, 14, 16, 18, 20]);
  for (const { step, height, width, at } of first) {
    expect([height, width, at(150, 10 * step - 1)]).toEqual([330, 350, [step, step, step]]);
    expect(at(150, 10 * step)).toEqual(first[0].at(150, 20));
    expect(at(150, 10 * step)).not.toEqual([step, step, step]);
  }
  expect(second.map(({ data }) => new Set(data).size)).toEqual(Array(10).fill(2));
});

test('from a config, draws decoded detections beside the truth, a class in one colour', async () => {
  const [picture, ...rest] = await pictures(
    { type: 'ImageVisualizerHook', interval: 1, classNames: 'COCO91', maxImages: 1 },
    1,
    () => ({
      images: tf.fill([2, SIDE, SIDE, 1], 7, 'int32'),
      detections: [
        [
          { box: [100, 100, 200, 200], classId: 3, score: 0.9 },
          { box: [300, 300, 350, 350], classId: 4, score: 0.8 },
        ],
        [],
      ],
      groundTruth: {
        boxes: tf
          .tensor([
            [
              [100, 50, 200, 200],
              [10, 10, 90, 90],
            ],
          ])
          .tile([2, 1, 1]),
        classIds: tf.tensor([
          [3, 0],
          [3, 0],
        ]),
      },
    }),
  );
  const right = SIDE + 2;
  expect([picture.width, rest]).toEqual([right + SIDE, []]);
  expect(picture.at(150, right + 50)).toEqual(picture.at(150, 100));
  expect(
    new Set([picture.at(150, 100), picture.at(320, 300), picture.at(50, right + 10)].map(String))
      .size,
  ).toBe(3);
  expect(picture.at(50, right + 10)).toEqual([7, 7, 7]);
});

test('wrong input and options are named on the training thread', async () => {
  const run = pictures(new ImageVisualizerHook({ interval: 1 }), 1, () => ({
    images: tf.zeros([1, 3, 8, 8]),
    detections: [[]],
  }));
  await expect(run).rejects.toThrow(
    'images must have the shape [batch, height, width, 1 or 3], got [1, 3, 8, 8]',
  );
  expect(() => new ImageVisualizerHook({ detector: { iou: 1 } })).toThrow(
    "BoxDetector: unknown option 'iou'",
  );
});
