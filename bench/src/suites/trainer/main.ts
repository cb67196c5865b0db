// What the runner and its logging cost the training thread, beside `model.fit` with
// `tf.node.tensorBoard`. `main.js [STEPS] [ROUNDS]` changes the length and number of runs.
import { Minio, scratchDir } from '@pkg/harness';
import { runJson } from '../../children.js';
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
    const args = [trainer, logging, String(steps), scratchDir(), s3Dir];
    runs.push(await runJson(new URL('./measure.js', import.meta.url), args));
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
      'less garbage collection': `${figure(100 * median((run) => (run.overheadMs - run.collectingMs) / run.stepsMs))}%`,
      'whole run': duration(median((run) => run.wholeMs)),
    };
  }),
);
