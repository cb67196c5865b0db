// What the runner and its logging cost the training thread, beside `model.fit` with
// `tf.node.tensorBoard`. `main.js [STEPS] [ROUNDS]` changes the length and number of runs.
import { join } from 'node:path';
import { Minio, runNode, scratchDir } from '@pkg/harness';
import { duration, figure, percentile, printTable } from '../../report.js';
import type { Measurement } from './measure.js';

const [stepsWanted = '2000', rounds = '3'] = process.argv.slice(2);
const steps = Math.ceil(Number(stepsWanted) / 50) * 50;
const cases = ['Runner', 'model.fit'].flatMap((trainer) =>
  ['on', 'off'].map((logging) => ({ trainer, logging, runs: [] as Measurement[] })),
);

const minio = await Minio.start();
// The cases take turns, so that a slow spell of the machine falls on all of them.
for (let round = 0; round < Number(rounds); round++) {
  for (const { trainer, logging, runs } of cases) {
    const s3Dir = `s3://${await minio.createBucket()}/run`;
    const script = join(import.meta.dirname, 'measure.js');
    const { code, stdout, stderr } = await runNode([
      script,
      trainer,
      logging,
      String(steps),
      scratchDir(),
      s3Dir,
    ]);
    if (code !== 0) throw new Error(`${trainer} failed:\n${stderr}`);
    runs.push(JSON.parse(stdout));
  }
}
await minio.stop();

printTable(
  `The example's CNN for ${steps} steps, after 50 that warm up`,
  cases.map(({ trainer, logging, runs }) => {
    const median = (of: (run: Measurement) => number): number => percentile(runs.map(of), 0.5);
    return {
      trainer,
      logging,
      'a step': duration(median((run) => run.stepsMs) / steps),
      'of that, the loop and logging': duration(median((run) => run.overheadMs) / steps),
      'share of the thread': `${figure(100 * median((run) => run.overheadMs / run.stepsMs))}%`,
      'whole run': duration(median((run) => run.wholeMs)),
    };
  }),
);
console.log(`
Both log ten scalars on every step, and all weight histograms every 50 steps. The Runner also logs
a 512×512 image every 50 steps, keeps its text logs and mirrors to MinIO on this machine. The share
is the time from the end of one step to the start of the next, less the assembling of batches.
model.fit reads its metrics before any callback runs, so its share leaves those reads out.`);
