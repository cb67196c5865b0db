// Whole training steps on five models: the Runner beside stock `model.fit`, and PyTorch on the CNN.
// `main.js [SECONDS] [ROUNDS]` changes how long each is measured for, and how many times.
import { runJson } from '../../children.js';
import { runPeer } from '../../peers.js';
import { duration, figure, geometricMean, percentile, printTable } from '../../report.js';
import { BATCH_SIZE, ENGINES } from './engines.js';
import type { Counts, Timing } from './measure.js';
import { WORKLOADS } from './models.js';

const [seconds = '3', rounds = '3'] = process.argv.slice(2);
const engines = Object.keys(ENGINES);
const models = Object.keys(WORKLOADS);

function measure<Result>(engine: string, model: string, amount: string): Promise<Result> {
  return runJson(new URL('./measure.js', import.meta.url), [engine, model, amount]);
}

const counts = [];
for (const model of models) {
  for (const engine of engines) {
    counts.push({ model, engine, ...(await measure<Counts>(engine, model, 'count')) });
  }
}
printTable('Calls of the native addon in one step', counts);

// The engines take turns, so that a slow spell of the machine falls on all of them.
const timings: ({ engine: string; model: string } & Timing)[] = [];
for (let round = 0; round < Number(rounds); round++) {
  for (const model of models) {
    for (const engine of engines) {
      timings.push({ engine, model, ...(await measure<Timing>(engine, model, seconds)) });
    }
  }
  timings.push({
    engine: 'PyTorch',
    model: 'cnn',
    ...(await runPeer<Timing>('torch_step.py', [seconds])),
  });
}

function median(engine: string, model: string, key: keyof Timing = 'stepMs'): number {
  const own = timings.filter((timing) => timing.engine === engine && timing.model === model);
  return percentile(
    own.map((timing) => timing[key]),
    0.5,
  );
}

function row(model: string, key: keyof Timing): Record<string, string> {
  const cells = engines.map((engine) => [engine, duration(median(engine, model, key))]);
  return { model, ...Object.fromEntries(cells) };
}

const lead = (peer: string, model: string): number => median(peer, model) / median('Runner', model);
printTable(
  `A training step, at a batch size of ${BATCH_SIZE}`,
  models.map((model) => ({
    ...row(model, 'stepMs'),
    'Runner over model.fit': `${figure(lead('model.fit', model))}×`,
  })),
);
// One slow gradient of stock TensorFlow.js decides the attention model's ratio.
const typical = models.filter((model) => model !== 'attention');
const mean = geometricMean(typical.map((model) => lead('model.fit', model)));
console.log(`\nGeometric mean, without attention: ${figure(mean)}× model.fit.`);
console.log(
  `PyTorch's eager step on the CNN: ${duration(median('PyTorch', 'cnn'))}, ` +
    `so the Runner is ${figure(lead('PyTorch', 'cnn'))}× as fast.`,
);

printTable(
  'From the start of the process to the end of step 1',
  models.map((model) => row(model, 'firstStepMs')),
);
console.log(
  `\nPyTorch on the CNN, from its first import: ${duration(median('PyTorch', 'cnn', 'firstStepMs'))}.`,
);
printTable(
  'To the end of step 5, with the graph made',
  models.map((model) => row(model, 'fifthStepMs')),
);
