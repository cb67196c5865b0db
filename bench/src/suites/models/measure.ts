// `measure.js JOB` trains one model as the JSON says, and prints a `Timing`.
import { scratchDir } from '@pkg/harness';
import { type BackendName, Runner, TensorBoardHook, useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { buildModel, lossOf, randomBatch, type Workload } from './models.js';

export interface Job {
  workload: Workload;
  /** How long steps are timed for. Validation and prediction get a third of that. */
  seconds: number;
  backend?: BackendName;
  compile?: boolean;
}

/** All in milliseconds. Steps are means, after a warm-up of a third of the time that is measured. */
export interface Timing {
  build: number;
  firstSteps: number;
  step: number;
  validation: number;
  prediction: number;
}

const FIRST_STEPS = 5;
const BATCHES = 4;
const { workload, seconds, backend = 'tensorflow', compile }: Job = JSON.parse(process.argv[2]);

/** Times something that repeats. `tick` marks the end of one pass, and says when there are enough. */
function stopwatch(measureMs: number): { tick(): boolean; ends: number[]; mean(): number } {
  const ends: number[] = [];
  let warm: number | undefined;
  return {
    ends,
    tick() {
      const now = performance.now();
      ends.push(now);
      if (warm !== undefined) return now - ends[warm] > measureMs;
      if (now - ends[FIRST_STEPS - 1] >= measureMs / 3) warm = ends.length - 1;
      return false;
    },
    mean: () => (ends[ends.length - 1] - ends[warm ?? 0]) / (ends.length - 1 - (warm ?? 0)),
  };
}

await useBackend(backend, { log() {} });
const batches = Array.from({ length: BATCHES }, () => randomBatch(workload));

/** Gives batches until the stopwatch has enough. */
function* timedBatches({ tick }: { tick(): boolean }): Generator<(typeof batches)[0]> {
  for (let index = 0; index === 0 || !tick(); index++) {
    const { x, y } = batches[index % BATCHES];
    yield { x: x.clone(), y: y.clone() };
  }
}

const started = performance.now();
const model = buildModel(workload);
const built = performance.now();

const [training, validation, prediction] = [1, 1 / 3, 1 / 3].map((share) =>
  stopwatch(1000 * seconds * share),
);
await new Runner({
  model,
  optimizer: tf.train.adam(),
  loss: ({ x, y }, info) => ({
    loss: lossOf(model.apply(x, { training: info.training }) as tf.Tensor, y),
  }),
  compile,
  maxEpochs: 1,
  workDir: scratchDir(),
  quiet: true,
  hooks: [new TensorBoardHook()],
}).run({ train: () => timedBatches(training), val: () => timedBatches(validation) });

for (const batch of timedBatches(prediction)) {
  const logits = model.predict(batch.x, { batchSize: workload.batchSize }) as tf.Tensor;
  await logits.data();
  tf.dispose([batch, logits]);
}

const timing: Timing = {
  build: built - started,
  firstSteps: training.ends[FIRST_STEPS - 1] - built,
  step: training.mean(),
  validation: validation.mean(),
  prediction: prediction.mean(),
};
console.log(JSON.stringify(timing));
