// What saving a run with Adam costs its training, beside `torch.save`. It needs Linux.
import { runJson } from '../../children.js';
import { runPeer } from '../../peers.js';
import { duration, figure, percentile, printTable } from '../../report.js';
import type { Cost } from './measure.js';

const ROUNDS = 3;
/** The width and the number of the dense layers. */
const MODELS = { '1 M': ['500', '4'], '40 M': ['2000', '10'] };

const SAVERS: Record<string, (size: string[]) => Promise<Cost>> = {
  Runner: (size) => runJson(new URL('./measure.js', import.meta.url), size),
  'torch.save': (size) => runPeer('torch_save.py', size),
};

const rows = [];
for (const [parameters, size] of Object.entries(MODELS)) {
  for (const [saver, measure] of Object.entries(SAVERS)) {
    const costs: Cost[] = [];
    for (let round = 0; round < ROUNDS; round++) costs.push(await measure(size));
    const median = (key: keyof Cost): number =>
      percentile(
        costs.map((cost) => cost[key] ?? 0),
        0.5,
      );
    rows.push({
      parameters,
      saver,
      size: `${figure(median('bytes') / 1e6)} MB`,
      'training waits': duration(median('stallMs')),
      'one copy': median('copyMs') ? duration(median('copyMs')) : '',
      'until on disk': duration(median('totalMs')),
      'extra memory': `${figure(median('extraBytes') / median('bytes'))}×`,
    });
  }
}
printTable('Saving one checkpoint', rows);
