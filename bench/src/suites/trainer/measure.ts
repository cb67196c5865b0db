// `measure.js TRAINER on|off STEPS DIR S3_URL` trains the example's CNN once and prints a Measurement.
// It does not import the harness, which would point it away from the MinIO that main.js started.
import { type PerformanceEntry, PerformanceObserver } from 'node:perf_hooks';
import { loadDigits } from '@pkg/examples/mnist/data';
import { buildCnn } from '@pkg/examples/mnist/model';
import {
  type AnyHook,
  arrayDataset,
  type Pass,
  Runner,
  SeekableSource,
  type Sized,
  type TensorBatch,
  TensorBoardHook,
  TextLoggerHook,
  useBackend,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { loadNativePackage } from '../../../../packages/trainer/dist/backend/native/load-package.js';
import { photograph } from '../../inputs.js';

/** Times in milliseconds. All but the first leave out the first epoch, in which things warm up. */
export interface Measurement {
  /** From the call that starts training until all is written and mirrored. */
  wholeMs: number;
  stepsMs: number;
  /** Of `stepsMs`, what was spent between steps on anything but assembling batches. */
  overheadMs: number;
  /** Of `overheadMs`, the garbage collections, which V8 likes to run when the event loop turns. */
  collectingMs: number;
}

const BATCH_SIZE = 64;
/** Also the length of an epoch, because `tf.node.tensorBoard` logs histograms by the epoch. */
const INTERVAL = 50;
const SIDE = 512;

const [trainer, logging, steps, workDir, s3Dir] = process.argv.slice(2);
const isLogging = logging === 'on';
const epochs = 1 + Math.ceil(Number(steps) / INTERVAL);
const digits = loadDigits('train', BATCH_SIZE * INTERVAL);

/** With the loss, these make ten scalars. They are computed whether or not they are logged. */
const METRICS = Array.from({ length: 9 }, (_, index) => {
  const metric = (_y: tf.Tensor, logits: tf.Tensor): tf.Tensor => tf.add(tf.mean(logits), index);
  return Object.defineProperty(metric, 'name', { value: `metric${index}` });
});

/** Splits the training thread's time into steps and what lies between them. */
const clock = { steps: 0, firstMs: 0, lastMs: 0, overheadMs: 0 };

/** The start and end of each gap between steps, and every garbage collection. */
const gaps: number[] = [];
const collections: PerformanceEntry[] = [];
new PerformanceObserver((list) => collections.push(...list.getEntries())).observe({ type: 'gc' });

function isBetweenSteps({ startTime }: PerformanceEntry): boolean {
  return gaps.findIndex((time) => time > startTime) % 2 === 1;
}

function stepStarts(): void {
  const now = performance.now();
  if (clock.steps === INTERVAL) Object.assign(clock, { firstMs: now, overheadMs: 0 });
  else clock.overheadMs += now - clock.lastMs;
  if (clock.steps > INTERVAL) gaps.push(clock.lastMs, now);
}

function stepEnds(): void {
  clock.steps++;
  clock.lastMs = performance.now();
}

/** The digits, with the time that assembling a batch takes kept out of the overhead. */
class Digits extends SeekableSource<TensorBatch> {
  readonly #dataset = arrayDataset(digits, { batchSize: BATCH_SIZE, shuffle: true });

  batchCount(worldSize: number): number {
    return this.#dataset.batchCount(worldSize);
  }

  *batchesFrom(offset: number, pass: Pass): Generator<Sized<TensorBatch>> {
    let start = performance.now();
    for (const batch of this.#dataset.batchesFrom(offset, pass) as Iterable<Sized<TensorBatch>>) {
      clock.overheadMs -= performance.now() - start;
      yield batch;
      start = performance.now();
    }
  }
}

async function prepareRunner(): Promise<() => Promise<unknown>> {
  await useBackend('tensorflow', { log() {} });
  const model = buildCnn();
  const data = photograph(SIDE, SIDE);
  const loggers: AnyHook[] = [
    new TensorBoardHook({ interval: 1, weightsInterval: INTERVAL, imageInterval: INTERVAL }),
    {
      beforeRun: ({ logBuffer }) => logBuffer.setImage('picture', { data, shape: [SIDE, SIDE, 3] }),
    },
  ];
  const runner = new Runner({
    model,
    optimizer: tf.train.adam(),
    loss({ x, y }, { training }) {
      const logits = model.apply(x, { training }) as tf.Tensor;
      const metrics = METRICS.map((metric) => [metric.name, metric(y, logits)]);
      return { loss: tf.losses.softmaxCrossEntropy(y, logits), ...Object.fromEntries(metrics) };
    },
    maxEpochs: epochs,
    workDir,
    s3Dir: isLogging ? s3Dir : undefined,
    s3Options: { intervalMs: 5000 },
    quiet: true,
    hooks: [
      { priority: 'HIGHEST', afterTrainIter: stepEnds },
      ...(isLogging ? loggers : [new TextLoggerHook({ interval: epochs * INTERVAL })]),
      { priority: 'LOWEST', beforeTrainIter: stepStarts },
    ],
  });
  return () => runner.run({ train: new Digits() });
}

function prepareFit(): () => Promise<unknown> {
  const node = loadNativePackage().module.node as {
    tensorBoard(logDir: string, options: object): tf.CustomCallback;
  };
  const model = buildCnn();
  model.compile({
    optimizer: tf.train.adam(),
    loss: tf.losses.softmaxCrossEntropy,
    metrics: METRICS,
  });
  const [x, y] = [digits.x, digits.y].map(({ data, shape }) => tf.tensor(data, shape));
  const board = isLogging
    ? [node.tensorBoard(workDir, { updateFreq: 'batch', histogramFreq: 1 })]
    : [];
  const callbacks = [
    new tf.CustomCallback({ onBatchEnd: stepEnds }),
    ...board,
    new tf.CustomCallback({ onBatchBegin: stepStarts }),
  ];
  return () => model.fit(x, y, { batchSize: BATCH_SIZE, epochs, verbose: 0, callbacks });
}

const train = trainer === 'Runner' ? await prepareRunner() : prepareFit();
const start = performance.now();
await train();
const measurement: Measurement = {
  wholeMs: performance.now() - start,
  stepsMs: clock.lastMs - clock.firstMs,
  overheadMs: clock.overheadMs,
  collectingMs: collections.filter(isBetweenSteps).reduce((sum, { duration }) => sum + duration, 0),
};
console.log(JSON.stringify(measurement));
