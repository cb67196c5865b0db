// How training the example's CNN scales from one core to two under Open MPI.
// `main.js [STEPS] [ROUNDS]` changes the length and number of runs.
import { join } from 'node:path';
import { runProcess } from '@pkg/harness';
import { duration, figure, percentile, printTable } from '../../report.js';

const LOOPBACK = '--allow-run-as-root --mca btl self,vader --mca oob_tcp_if_include lo'.split(' ');

const [steps = '500', rounds = '3'] = process.argv.slice(2);
const cases = [
  { name: 'one rank on one core', ranks: 1, batchSize: 64, binding: 'hwthread' },
  { name: 'one rank on all cores', ranks: 1, batchSize: 64, binding: 'none' },
  { name: 'two ranks, the same batch in all', ranks: 2, batchSize: 32, binding: 'hwthread' },
  { name: 'two ranks, twice the batch', ranks: 2, batchSize: 64, binding: 'hwthread' },
].map((each) => ({ ...each, stepMs: [] as number[] }));

for (let round = 0; round < Number(rounds); round++) {
  for (const { name, ranks, batchSize, binding, stepMs } of cases) {
    const { code, stdout, stderr } = await runProcess('mpirun.openmpi', [
      ...LOOPBACK,
      ...['--use-hwthread-cpus', '--bind-to', binding, '-np', String(ranks)],
      ...[process.execPath, join(import.meta.dirname, 'rank.js'), String(batchSize), steps],
    ]);
    if (code !== 0) throw new Error(`The run of ${name} failed:\n${stderr}`);
    stepMs.push(Number(stdout));
  }
}

const rates = cases.map(
  ({ ranks, batchSize, stepMs }) => (1000 * ranks * batchSize) / percentile(stepMs, 0.5),
);
printTable(
  "Data parallelism on the example's CNN",
  cases.map(({ name, batchSize, stepMs }, index) => ({
    job: name,
    'batch on a rank': batchSize,
    'a step': duration(percentile(stepMs, 0.5)),
    'samples a second': figure(rates[index]),
    'over one core': `${figure(rates[index] / rates[0])}×`,
  })),
);
