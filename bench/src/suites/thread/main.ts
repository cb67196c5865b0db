// What a step on XLA costs the training thread, apart from the device. It needs no GPU.
// `main.js [SECONDS] [ROUNDS]` changes how long each is measured for, and how many times.
import { cpuXlaEnv } from '@pkg/harness';
import { runJson } from '../../children.js';
import { duration, figure, percentile, printTable } from '../../report.js';
import type { Job, Timing } from '../gpu/measure.js';
import { WORKLOADS } from '../gpu/models.js';

/** The JavaScript of a step does not depend on the batch size, and a small one spares the CPU. */
const BATCH_SIZE = 1;

const [seconds = '6', rounds = '3'] = process.argv.slice(2);
if (!process.env.SIDELOG_XLA_PLUGIN) Object.assign(process.env, cpuXlaEnv());

/** The median of each job. They take turns, so that a slow spell of the machine falls on all. */
async function measure(key: keyof Timing, jobs: Omit<Job, 'seconds'>[]): Promise<number[]> {
  const samples = jobs.map((): number[] => []);
  for (let round = 0; round < Number(rounds); round++) {
    for (const [index, job] of jobs.entries()) {
      const text = JSON.stringify({ ...job, seconds: Number(seconds) });
      samples[index].push(
        (await runJson<Timing>(new URL('../gpu/measure.js', import.meta.url), [text]))[key],
      );
    }
  }
  return samples.map((each) => percentile(each, 0.5));
}

const rows = [];
for (const model of ['mlp', 'cnn', 'lstm', 'resnet18', 'gpt']) {
  const jobs = [true, false].map((compile) => ({ model, batchSize: BATCH_SIZE, compile }));
  const [reused, plain] = await measure('threadMs', jobs);
  rows.push({
    model,
    Runner: duration(reused),
    'compile: false': duration(plain),
    share: figure(reused / plain),
  });
}
printTable("The training thread's processor time for a step, with the loop and logging", rows);

const [between] = await measure('betweenMs', [
  { model: 'cnn', batchSize: WORKLOADS.cnn.batchSize, isEmpty: true },
]);
console.log(
  `\nThe loop, logging and arrayDataset, on the CNN's batches of 64: ${duration(between)} a step.`,
);
