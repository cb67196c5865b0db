// Six kinds of model on the CPU, beside PyTorch, and training on sequences of changing lengths.
// `main.js [SECONDS] [ROUNDS] [PATTERN]` changes how long and how often each is measured, and which.
import { runJson } from '../../children.js';
import { runPeer } from '../../peers.js';
import { duration, figure, geometricMean, percentile, printTable } from '../../report.js';
import type { Cost, LengthsJob } from './lengths.js';
import type { Job, Timing } from './measure.js';
import { WORKLOADS, type Workload } from './models.js';

const [seconds = '2', rounds = '3', pattern = ''] = process.argv.slice(2);
const chosen = (table: object): string[] =>
  Object.keys(table).filter((name) => new RegExp(pattern).test(name));

const LSTM: Workload = { kind: 'lstm', batchSize: 16, length: null, width: 64, depth: 1 };

const TRANSFORMER: Workload = {
  kind: 'transformer',
  batchSize: 8,
  length: null,
  width: 64,
  depth: 2,
  vocabulary: 500,
};

const CHANGING_LENGTHS: Record<string, LengthsJob> = {
  'LSTM, 4 lengths from 340, 24 steps': {
    workload: LSTM,
    lengths: { shortest: 340, count: 4 },
    steps: 24,
  },
  'LSTM, 60 lengths from 40, each once': {
    workload: LSTM,
    lengths: { shortest: 40, count: 60 },
    steps: 60,
  },
  'transformer, 40 lengths from 16, 200 steps': {
    workload: TRANSFORMER,
    lengths: { shortest: 16, count: 40 },
    steps: 200,
  },
  'transformer, 100 lengths from 16, each once': {
    workload: TRANSFORMER,
    lengths: { shortest: 16, count: 100 },
    steps: 100,
  },
};

const inNode = <Result>(script: string, job: object): Promise<Result> =>
  runJson(new URL(script, import.meta.url), [JSON.stringify(job)]);

/** Runs the two in turns, so that a slow spell of the machine falls on both, and gives the medians. */
async function inTurns<Result extends object>(
  ...runs: (() => Promise<Result>)[]
): Promise<Result[]> {
  const results = runs.map((): Result[] => []);
  for (let round = 0; round < Number(rounds); round++)
    for (const [index, run] of runs.entries()) results[index].push(await run());
  return results.map((own) => {
    const median = (key: string): number =>
      percentile(
        own.map((result) => Number(Reflect.get(result, key))),
        0.5,
      );
    return Object.fromEntries(Object.keys(own[0]).map((key) => [key, median(key)])) as Result;
  });
}

const timings: { model: string; ours: Timing; torch: Timing }[] = [];
for (const model of chosen(WORKLOADS)) {
  const job: Job = { workload: WORKLOADS[model], seconds: Number(seconds) };
  const [ours, torch] = await inTurns<Timing>(
    () => inNode('./measure.js', job),
    () => runPeer('torch_models.py', [JSON.stringify(job)]),
  );
  timings.push({ model, ours, torch });
}

if (timings.length > 0) {
  /** Each column's phase of ours, and the one of PyTorch's that it is compared with. */
  const columns: Record<string, [keyof Timing, string]> = {
    step: ['step', 'step'],
    'beside fused Adam': ['step', 'fusedStep'],
    validation: ['validation', 'validation'],
    prediction: ['prediction', 'prediction'],
    'first 5 steps': ['firstSteps', 'firstSteps'],
    building: ['build', 'build'],
  };
  const rows = timings.map(({ model }): Record<string, string> => ({ model }));
  const means: Record<string, string> = { model: 'geometric mean' };
  for (const [name, [own, peers]] of Object.entries(columns)) {
    const leads = timings.map(({ ours, torch }) => Reflect.get(torch, peers) / ours[own]);
    leads.forEach((lead, row) => {
      const times = `${figure(lead)}×`;
      rows[row][name] = own === peers ? `${duration(timings[row].ours[own])} (${times})` : times;
    });
    means[name] = `${figure(geometricMean(leads))}×`;
  }
  printTable("Our time, and our speed over PyTorch's", [...rows, means]);
}

const costs = [];
for (const name of chosen(CHANGING_LENGTHS)) {
  const job = CHANGING_LENGTHS[name];
  const [compiled, eager] = await inTurns<Cost>(
    () => inNode('./lengths.js', job),
    () => inNode('./lengths.js', { ...job, compile: false }),
  );
  const share = (key: keyof Cost): string => figure(compiled[key] / eager[key]);
  costs.push({
    run: name,
    time: `${duration(compiled.wallMs)} (${share('wallMs')})`,
    CPU: `${duration(compiled.cpuMs)} (${share('cpuMs')})`,
    'peak memory': `${figure(compiled.peakBytes / 1e6)} MB (${share('peakBytes')})`,
  });
}
if (costs.length > 0) printTable('The default, and its share of what compile: false takes', costs);
