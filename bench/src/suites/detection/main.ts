// BoxDetector beside tfjs's native ops, and what the visualizer costs the training thread.
import { scratchDir } from '@pkg/harness';
import { ImageVisualizerHook, Runner, useBackend } from '@pkg/trainer';
import { BoxDetector } from '@pkg/trainer/detection';
import * as tf from '@tensorflow/tfjs';
import { photograph } from '../../inputs.js';
import { duration, figure, percentile, printTable } from '../../report.js';
import { BATCH, HEIGHT, headOutputs, WIDTH } from './head-outputs.js';
import { detectWithTfjs } from './tfjs-detector.js';

const ROUNDS = 15;

function medianMs(work: () => unknown, rounds: number): number {
  const times = Array.from({ length: rounds }, () => {
    const start = performance.now();
    work();
    return performance.now() - start;
  });
  return percentile(times, 0.5);
}

await useBackend('tensorflow');

printTable(
  'Detections from four images with 1,000 rois and 91 classes',
  (['trained', 'noisy'] as const).map((kind) => {
    const outputs = headOutputs(kind);
    const detector = new BoxDetector();
    const scores = detector
      .detect(outputs)
      .flat()
      .map(({ score }) => score);
    const theirs = detectWithTfjs(outputs).flat();
    if (
      scores.length !== theirs.length ||
      scores.some((score, i) => Math.abs(score - theirs[i]) > 1e-4)
    ) {
      throw new Error('The two detectors disagree');
    }
    const ours = medianMs(() => detector.detect(outputs), 100);
    const peer = medianMs(() => detectWithTfjs(outputs), 100);
    return {
      head: kind,
      BoxDetector: duration(ours),
      'tfjs, native': duration(peer),
      speed: `${figure(peer / ours)}×`,
    };
  }),
);

const pixels = Float32Array.from(
  photograph(BATCH * HEIGHT, WIDTH),
  (level) => (level / 255 - 0.45) / 0.225,
);
const batch = {
  images: { data: pixels, shape: [BATCH, HEIGHT, WIDTH, 3] },
  ...headOutputs('trained'),
};
const copyMs = medianMs(() => Object.values(batch).map(({ data }) => data.slice()), ROUNDS);

const hookTimes: number[] = [];
const poolTimes: number[] = [];
let start = 0;
await new Runner({
  variables: [tf.variable(tf.scalar(0))],
  optimizer: tf.train.sgd(1),
  trainStep: () => ({}),
  maxIters: ROUNDS,
  workDir: scratchDir(),
  quiet: true,
  hooks: [
    {
      afterTrainIter: () => {
        start = performance.now();
      },
    },
    new ImageVisualizerHook({
      interval: 1,
      classNames: 'coco91',
      priority: 'NORMAL',
      select: () => batch,
    }),
    {
      async afterTrainIter({ writer }) {
        hookTimes.push(performance.now() - start);
        await writer?.flush();
        poolTimes.push(performance.now() - start);
      },
    },
  ],
}).run({ train: new Array(ROUNDS).fill({}) });

const hookMs = percentile(hookTimes, 0.5);
printTable('Visualising four 800×1344 images', [
  {
    'training thread': duration(hookMs),
    'the first time': duration(hookTimes[0]),
    'copying the arrays once': duration(copyMs),
    ratio: `${figure(hookMs / copyMs)}×`,
    'until on disk': duration(percentile(poolTimes, 0.5)),
  },
]);
