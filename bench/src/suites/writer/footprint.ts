import { runScript, scratchDir } from '@pkg/harness';
import { duration, figure, percentile, printTable } from '../../report.js';

const PEAK = 'console.log(process.resourceUsage().maxRSS / 1024);';

function withWriter(body: string): string {
  return `import { SummaryWriter } from '@pkg/summary-writer';
    const writer = new SummaryWriter({ logDir: ${JSON.stringify(scratchDir())} });
    ${body}
    await writer.close();`;
}

/** The median time and peak memory of a whole process. */
async function cost(source: string): Promise<{ ms: number; megabytes: number }> {
  const [times, peaks]: number[][] = [[], []];
  for (let run = 0; run < 15; run++) {
    const start = performance.now();
    peaks.push(Number((await runScript(`${source} ${PEAK}`)).stdout));
    times.push(performance.now() - start);
  }
  return { ms: percentile(times, 0.5), megabytes: percentile(peaks, 0.5) };
}

export async function benchFootprint(): Promise<void> {
  const bare = await cost('');
  const ours = await cost(withWriter("writer.scalar('loss', 1, 0);"));
  printTable('Import, one scalar and close, over a bare process', [
    { time: duration(ours.ms - bare.ms), memory: `${figure(ours.megabytes - bare.megabytes)} MB` },
  ]);

  const { stdout } = await runScript(
    withWriter(`for (let step = 1; step <= 1e8; step++) {
      writer.scalar('loss', 1 / step, step);
      if (step === 1e6 || step === 1e7 || step === 5e7 || step === 1e8) console.log(step, process.memoryUsage.rss() / 2 ** 20);
    }`),
  );
  const samples = stdout
    .trim()
    .split('\n')
    .map((line) => line.split(' ').map(Number));
  printTable(
    'Memory over a long run',
    samples.map(([count, size]) => ({ scalars: figure(count), resident: `${figure(size)} MB` })),
  );
}
