// `lengths.js JOB` trains on sequences of changing lengths, and prints what that took as a `Cost`.
import { scratchDir } from '@pkg/harness';
import { Runner, useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { buildModel, lossOf, randomBatch, type Workload } from './models.js';

export interface LengthsJob {
  workload: Workload;
  /** The steps go through this many lengths in turn, from the shortest up. */
  lengths: { shortest: number; count: number };
  steps: number;
  compile?: boolean;
}

export interface Cost {
  wallMs: number;
  cpuMs: number;
  peakBytes: number;
}

const { workload, lengths, steps, compile }: LengthsJob = JSON.parse(process.argv[2]);

await useBackend('tensorflow', { log() {} });
const model = buildModel(workload);
function* train(): Generator<ReturnType<typeof randomBatch>> {
  for (let step = 0; step < steps; step++)
    yield randomBatch({ ...workload, length: lengths.shortest + (step % lengths.count) });
}

const [started, cpuBefore] = [performance.now(), process.cpuUsage()];
await new Runner({
  model,
  optimizer: tf.train.adam(),
  loss: ({ x, y }) => ({ loss: lossOf(model.apply(x, { training: true }) as tf.Tensor, y) }),
  compile,
  maxEpochs: 1,
  workDir: scratchDir(),
  quiet: true,
}).run({ train });

const { user, system } = process.cpuUsage(cpuBefore);
const cost: Cost = {
  wallMs: performance.now() - started,
  cpuMs: (user + system) / 1000,
  peakBytes: 1024 * process.resourceUsage().maxRSS,
};
console.log(JSON.stringify(cost));
