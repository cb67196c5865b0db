// `measure.js JOB`, with a `Job` as JSON, trains through the Runner with logging on, and prints a `Timing`.
import { existsSync, readFileSync } from 'node:fs';
import {
  arrayDataset,
  type Hook,
  type Precision,
  Runner,
  TensorBoardHook,
  useBackend,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { newWorkDir } from '../../work-dir.js';
import { randomData, WORKLOADS } from './models.js';

export interface Job {
  model: string;
  batchSize: number;
  seconds: number;
  precision?: Precision;
  compile?: boolean;
  /** Replaces the model's step with one that has next to nothing to do, to time all the rest. */
  isEmpty?: boolean;
}

/** Means for a step, in milliseconds, after a warm-up of half the time that is measured. */
export interface Timing {
  /** From a device with nothing queued to one that has finished. */
  stepMs: number;
  /** The processor time of the training thread, which leaves out all waiting. */
  threadMs: number;
  /** The time between the end of one step's JavaScript and the start of the next. */
  betweenMs: number;
  /** Not a mean: from the start of the run until the first step has been compiled and has run. */
  firstStepMs: number;
}

const MAX_DATA_ELEMENTS = 2 ** 26;
const MAX_BATCHES = 1000;
const MIN_STEPS = 3;

const { model, batchSize, seconds, precision, compile, isEmpty }: Job = JSON.parse(process.argv[2]);
await useBackend('xla', { cacheDir: false });
const workload = WORKLOADS[model];
const { logits, ...trained } = workload.build();
const fitting = Math.floor(
  MAX_DATA_ELEMENTS / (batchSize * tf.util.sizeFromShape(workload.inputShape)),
);
const data = randomData(workload, batchSize * Math.min(MAX_BATCHES, fitting));

/** This thread's time on a processor so far. */
function threadMs(): number {
  const nanoseconds = '/proc/thread-self/schedstat';
  if (existsSync(nanoseconds)) return Number.parseInt(readFileSync(nanoseconds, 'utf8'), 10) / 1e6;
  // Sandboxes such as gVisor have only the user and system times, in ticks of 10 ms.
  const afterName = readFileSync('/proc/thread-self/stat', 'utf8').replace(/^.*\) /, '');
  const [user, system] = afterName.split(' ').slice(11).map(Number);
  return 10 * (user + system);
}

const clock = { steps: 0, wallMs: 0, threadMs: 0, stepStartMs: 0, inStepsMs: 0 };
const timing = {} as Timing;
let phase: 'first' | 'warm' | 'timed' = 'first';

const stopwatch: Hook[] = [
  {
    priority: 'HIGHEST',
    afterTrainIter({ outputs, stop }) {
      const now = performance.now();
      clock.inStepsMs += now - clock.stepStartMs;
      const phaseMs = (phase === 'warm' ? 500 : 1000) * seconds;
      clock.steps++;
      if (phase !== 'first' && (clock.steps < MIN_STEPS || now - clock.wallMs < phaseMs)) return;
      // Waiting for this step's loss empties the device's queue.
      (outputs.loss as tf.Tensor).dataSync();
      const wallMs = performance.now() - clock.wallMs;
      if (phase === 'first') timing.firstStepMs = wallMs;
      if (phase === 'timed') {
        timing.stepMs = wallMs / clock.steps;
        timing.threadMs = (threadMs() - clock.threadMs) / clock.steps;
        timing.betweenMs = (wallMs - clock.inStepsMs) / clock.steps;
        stop('measured');
      }
      phase = phase === 'first' ? 'warm' : 'timed';
      Object.assign(clock, {
        steps: 0,
        inStepsMs: 0,
        wallMs: performance.now(),
        threadMs: threadMs(),
      });
    },
  },
  {
    priority: 'LOWEST',
    beforeTrainIter: () => void Object.assign(clock, { stepStartMs: performance.now() }),
  },
];

const weight = tf.variable(tf.scalar(1));
const runner = new Runner({
  ...(isEmpty ? { variables: [weight] } : trained),
  optimizer: tf.train.adam(1e-3),
  loss({ x, y }) {
    if (isEmpty) return { loss: tf.square(weight), accuracy: tf.abs(weight) };
    return {
      loss: tf.losses.softmaxCrossEntropy(tf.oneHot(y.flatten(), workload.classes), logits(x)),
    };
  },
  precision,
  compile,
  maxEpochs: 1_000_000,
  workDir: newWorkDir(),
  quiet: true,
  hooks: [new TensorBoardHook(), ...stopwatch],
});
clock.wallMs = performance.now();
await runner.run({ train: arrayDataset(data, { batchSize, shuffle: true }) });
console.log(JSON.stringify(timing));
