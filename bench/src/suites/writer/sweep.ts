import { runScript, scratchDir } from '@pkg/harness';
import { duration, figure, printTable } from '../../report.js';

const SWEEPS = {
  'one after another': `for (const name of names) await log(name).close();`,
  'all open, closed in turn': `for (const child of names.map(log)) await child.close();`,
  'all open, closed at once': `await Promise.all(names.map(log).map((child) => child.close()));`,
};

/** How the CPU time of a sweep of child writers grows from `count` to ten times as many. */
export async function benchSweep(count: number, newPrefix?: () => string): Promise<void> {
  const cpuMs = async (sweep: string, children: number): Promise<number> => {
    const { stdout, stderr } = await runScript(`import { s3Mirror } from '@pkg/s3-sync';
      import { SummaryWriter } from '@pkg/summary-writer';
      const mirror = ${newPrefix && `s3Mirror('${newPrefix()}')`};
      const writer = new SummaryWriter({ logDir: ${JSON.stringify(scratchDir())}, mirror });
      const names = Array.from({ length: ${children} }, (_, i) => 'trial-' + i);
      const metrics = Object.fromEntries([...'abcdefghijklmnopqrst'].map((tag) => [tag, 1]));
      function log(name) {
        const child = writer.child(name);
        for (let step = 0; step < 10; step++) child.scalars(metrics, step);
        return child;
      }
      await writer.sync();
      const before = process.cpuUsage();
      ${sweep}
      await writer.close();
      const { user, system } = process.cpuUsage(before);
      console.log((user + system) / 1000);`);
    if (!stdout) throw new Error(stderr);
    return Number(stdout);
  };
  const rows: Record<string, string>[] = [];
  for (const [name, sweep] of Object.entries(SWEEPS)) {
    const [few, many] = [await cpuMs(sweep, count), await cpuMs(sweep, 10 * count)];
    rows.push({
      children: name,
      [`CPU for ${figure(count)}`]: duration(few),
      [`CPU for ${figure(10 * count)}`]: duration(many),
      ratio: figure(many / few),
    });
  }
  printTable(newPrefix ? 'A mirrored sweep' : 'A sweep', rows);
}
