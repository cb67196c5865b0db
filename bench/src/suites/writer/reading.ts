import { join } from 'node:path';
import { ROOT_DIR, runNode, scratchDir } from '@pkg/harness';
import { readEvents, SummaryWriter } from '@pkg/summary-writer';
import { runPeer } from '../../peers.js';
import { figure, printTable } from '../../report.js';
import { RUNS } from './timing.js';

const TFEVENTS = join(ROOT_DIR, 'packages/summary-writer/bin/tfevents.js');

async function scalarsFile(count: number): Promise<string> {
  const writer = new SummaryWriter({ logDir: scratchDir() });
  for (let step = 0; step < count; step++) writer.scalar('loss', 1 / (step + 1), step);
  await writer.close();
  return writer.logDir;
}

async function bestMs(work: () => Promise<unknown>): Promise<number> {
  let best = Number.POSITIVE_INFINITY;
  for (let run = 0; run < RUNS; run++) {
    const start = performance.now();
    await work();
    best = Math.min(best, performance.now() - start);
  }
  return best;
}

export async function benchReading(): Promise<void> {
  const [count, peerCount] = [2_000_000, 100_000];
  const logDir = await scalarsFile(count);
  const peerRate = await runPeer<number>('reader.py', [
    await scalarsFile(peerCount),
    `${peerCount}`,
  ]);
  const command = (...args: string[]): Promise<unknown> =>
    runNode([TFEVENTS, ...args, logDir], { stdio: 'ignore' });

  const times = {
    readEvents: await bestMs(async () => {
      let read = 0;
      for await (const { kind } of readEvents(logDir)) if (kind === 'scalar') read++;
      if (read !== count) throw new Error(`Read ${read} of ${count} scalars`);
    }),
    'tfevents inspect': await bestMs(() => command('inspect')),
    'tfevents export, CSV': await bestMs(() => command('export', '--format', 'csv')),
    'tfevents export, JSON lines': await bestMs(() => command('export', '--format', 'jsonl')),
  };
  const rates = [
    ...Object.entries(times).map(([name, ms]) => [name, (1000 * count) / ms] as const),
    ['EventAccumulator', peerRate] as const,
  ];
  printTable(
    'Reading scalars',
    rates.map(([reader, rate]) => ({
      reader,
      'scalars/s': figure(rate),
      speed: `${figure(rate / peerRate)}×`,
    })),
  );
}
