import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, test } from 'vitest';
import { cocoEvaluate } from '../../dist/detection/index.js';
import { Monitor } from '../../dist/hooks/monitor.js';
import { ClassificationHook, CocoHook, Runner } from '../../dist/index.js';
import { counting, linear, logged, run } from '../fixtures.ts';

const judge = (hook, data, options?) =>
  new Runner({
    variables: [],
    valStep: () => ({}),
    hooks: [hook],
    quiet: true,
    ...options,
  }).evaluate(data);

const logits = [
  [2, 1, 0],
  [0, 2, 1],
  [1, 2, 0],
  [0, 0, 0],
];
const labels = [0, 1, 0, 2];

test('labels may be numbers, one-hot rows or padded sequences, and scores logits or probabilities', async () => {
  const metricsOf = (batch) => judge(new ClassificationHook({ topK: [1, 2] }), [batch]);
  const [scores, y] = [tf.tensor(logits), tf.tensor(labels, [4], 'int32')];
  const wanted = await metricsOf({ logits: scores, y });
  expect(wanted).toMatchObject({ top1: 0.5, top2: 0.75, precision: 1 / 3, recall: 0.5 });
  const padded = tf.concat([scores, tf.ones([2, 3])]).reshape([2, 3, 3]);
  const targets = tf.tensor([...labels, -1, -100], [2, 3], 'int32');
  for (const batch of [
    {
      logits: scores,
      labels: tf
        .oneHot(y, 3)
        .mul(0.9)
        .add(0.1 / 3),
    },
    { logits: scores, y: y.reshape([4, 1]).toFloat() },
    { probabilities: scores.softmax(), y },
    { logits: padded, y: targets },
    { logits: padded, y: tf.oneHot(targets, 3) },
  ])
    expect(await metricsOf(batch)).toEqual(wanted);
});

test('scores that are NaN earn nothing, and what is no classification is refused', async () => {
  const metricsOf = (scores, y) =>
    judge(new ClassificationHook(), [{ logits: scores && tf.tensor(scores), y: tf.tensor(y) }]);
  expect(
    await metricsOf(
      [
        [Number.NaN, 0],
        [0, 1],
      ],
      [0, 1],
    ),
  ).toMatchObject({ top1: Number.NaN, f1: Number.NaN });
  await expect(metricsOf(logits, [0, 1, 2, 3])).rejects.toThrow(/a label is 3, .* 0 to 2/);
  await expect(metricsOf(logits, [0, 1])).rejects.toThrow(/labels are \[2\], .* scores \[4,3\]/);
  await expect(metricsOf([[1, 2]], [[1, 1]])).rejects.toThrow(/a sample has one class/);
  await expect(metricsOf(undefined, [0])).rejects.toThrow(/needs logits or probabilities/);
});

test('each set has its report, which TensorBoard gets with the class names as plain text', async () => {
  const hook = new ClassificationHook({ classes: ['a|b', '<i>_c_', 'glossy'], perClass: true });
  const batch = (count) => [
    {
      x: tf.ones([1]),
      logits: tf.tensor(logits.slice(0, count)),
      y: tf.tensor(labels.slice(0, count)),
    },
  ];
  const hooks = [{ type: 'PlateauLrHook', monitor: 'all/recall/glossy' }, hook];
  const data = { train: counting(1, { batchSize: 1 }), val: { all: batch(4), easy: batch(2) } };
  const { valMetrics, workDir } = await run(linear({ maxIters: 1, hooks }), data);
  expect(valMetrics).toMatchObject({ 'all/top1': 0.5, 'easy/top1': 1, 'all/recall/<i>_c_': 1 });
  expect(hook.report('all').confusion.join(' ')).toBe('1,1,0 0,1,0 1,0,0');
  const texts = await logged(workDir, 'text');
  expect(texts['all/confusion/val'][0][1].split('\n').slice(2)).toEqual([
    '| a&#124;b | 1 | 1 | 0 |',
    '| &#60;i&#62;&#95;c&#95; | 0 | 1 | 0 |',
    '| glossy | 1 | 0 | 0 |',
  ]);
  expect(texts['easy/classes/val'][0][1]).toContain('| glossy | 0.000 | 0.000 | 0.000 |  | 0 |');
  expect(Object.keys(await logged(workDir, 'image')).sort()).toEqual([
    'all/confusion_map/val',
    'easy/confusion_map/val',
  ]);
});

test('with many classes, TensorBoard gets the commonest mistakes by name', async () => {
  const classes = Array.from({ length: 100 }, (_, index) => `kind${index}`);
  const guesses = tf.oneHot([1, 99, 99, 5], 100).cast('float32');
  const workDir = scratchDir();
  const batch = { logits: guesses, y: tf.tensor([0, 70, 70, 5]) };
  await judge(new ClassificationHook({ classes }), [batch], { workDir });
  const texts = await logged(workDir, 'text');
  expect(texts['confusion/test'][0][1].split('\n').slice(2)).toEqual([
    '| kind70 | kind99 | 2 |',
    '| kind0 | kind1 | 1 |',
  ]);
});

test('more names than classes are refused, since they may be shifted', async () => {
  const hook = new ClassificationHook({ classes: ['background', 'a', 'b', 'c'] });
  await expect(judge(hook, [{ logits: tf.tensor(logits), y: tf.tensor(labels) }])).rejects.toThrow(
    /classes has 4 names, but the scores have 3 classes/,
  );
});

test.each([
  [
    'max',
    'mAP mAP50 mAP_small val_mAP bbox_mAP AP AR100 top1 top5 Top-1 top_k f1 macro_f1 auc lossy/top1 f1/glossy',
  ],
  ['min', 'perplexity mape ppl val_ppl top1_error top5_err accents/loss loss/box'],
  [undefined, 'reward heatmap topic variance'],
])('monitor knows that the better way is %s for %s', async (mode, keys) => {
  for (const monitor of keys.split(' ')) {
    if (!mode) {
      expect(() => new Monitor('A', { monitor }), monitor).toThrow(/needs mode/);
      continue;
    }
    const followed = new Monitor('A', { monitor });
    const check = (value) =>
      followed.check({
        mode: 'val',
        iter: value,
        valMetrics: { [monitor]: value },
        gather: (own) => [own],
      });
    await check(1);
    expect(await check(2), monitor).toBe(mode === 'max');
  }
});

const objects = [
  [
    { box: [0, 10, 20, 40], classId: 1 },
    { box: [30, 30, 90, 90], classId: 2 },
  ],
  [{ box: [5, 5, 25, 25], classId: 2 }],
];
const detections = [
  [
    { box: [0, 10, 20, 34], classId: 1, score: 0.9 },
    { box: [30, 30, 90, 90], classId: 1, score: 0.95 },
  ],
  [{ box: [5, 5, 25, 23], classId: 2, score: 0.4 }],
];
/** The images were resized to half. */
const imageInfo = { data: [100, 100, 2, 200, 200], shape: [1, 5] };
const inCocoForm = (lists) =>
  lists.flatMap((boxes, image) =>
    boxes.map(({ box: [y1, x1, y2, x2], classId, score }) => ({
      image_id: 10 + image,
      category_id: 7 * classId,
      bbox: [x1, y1, x2 - x1, y2 - y1].map((at) => 2 * at),
      score,
    })),
  );

test('CocoHook gives cocoEvaluate’s figures in original pixels, with the truth in batches or in a file', async () => {
  const truth = {
    images: [{ id: 10 }, { id: 11 }],
    categories: [{ id: 14 }, { id: 7 }],
    annotations: inCocoForm(objects),
  };
  const { mAP_small, AR_small, ...wanted } = (await cocoEvaluate(truth, inCocoForm(detections)))
    .metrics;
  expect([mAP_small, AR_small, wanted.mAP50]).toEqual([
    -1,
    -1,
    expect.closeTo((0.5 + 51 / 101) / 2, 9),
  ]);
  const batches = (more) =>
    [0, 1].map((image) => ({ detections: [detections[image]], imageInfo, ...more(image) }));
  expect(
    await judge(
      new CocoHook(),
      batches((image) => ({ groundTruth: [objects[image]] })),
    ),
  ).toEqual(wanted);

  const annotations = join(scratchDir(), 'instances.json');
  const unseen = {
    images: [...truth.images, { id: 3 }],
    annotations: [...truth.annotations, { ...truth.annotations[0], image_id: 3 }],
  };
  writeFileSync(annotations, `\ufeff${JSON.stringify({ ...truth, ...unseen })}`);
  const hook = new CocoHook({ annotations, contiguous: true });
  expect(
    await judge(
      hook,
      batches((image) => ({ imageIds: tf.tensor([10 + image]) })),
    ),
  ).toEqual(wanted);

  await expect(
    judge(
      hook,
      batches(() => ({ imageIds: [10] })),
    ),
  ).rejects.toThrow(/10 came twice/);
  await expect(
    judge(
      hook,
      batches(() => ({ imageIds: [4] })),
    ),
  ).rejects.toThrow(/no image 4/);
  await expect(
    judge(
      hook,
      batches(() => ({})),
    ),
  ).rejects.toThrow(/needs imageIds/);
  await expect(
    judge(
      new CocoHook(),
      batches(() => ({ groundTruth: [] })),
    ),
  ).rejects.toThrow(/groundTruth must be/);
});

test('cocoEvaluate gives zeros for no results, and names what is wrong with its input', async () => {
  const truth = {
    images: [{ id: 10 }, { id: 11 }],
    categories: [{ id: 7, name: 'ant' }, { id: 8 }],
    annotations: inCocoForm(objects),
  };
  const { metrics, categories } = await cocoEvaluate(truth, []);
  expect([metrics.mAP, categories]).toEqual([
    0,
    [
      { id: 7, name: 'ant', AP: 0 },
      { id: 8, AP: -1 },
    ],
  ]);
  const [result] = inCocoForm(detections);
  await expect(cocoEvaluate(truth, [{ ...result, image_id: '10' }])).rejects.toThrow(
    /result 0 is of the image '10'/,
  );
  await expect(cocoEvaluate(truth, [result, { ...result, score: undefined }])).rejects.toThrow(
    /result 1 needs .* a score/,
  );
  await expect(cocoEvaluate([result], truth)).rejects.toThrow(/must have a list of images/);
  await expect(cocoEvaluate('absent.json', [])).rejects.toThrow(/cannot read 'absent.json'/);
});
