import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import { runJson } from '../../children.js';
import { runPeer } from '../../peers.js';
import { duration, figure, percentile, printTable } from '../../report.js';
import type { Order, Timing } from './timing.js';
import { WORKLOADS } from './workloads.js';

/** A process has only one first burst, so its time is the median of this many processes. */
const COLD_STARTS = 5;

/** Times each workload whose name matches, and compares it with the best peer in each column. */
export async function benchWriting(only: RegExp): Promise<void> {
  const rows = [];
  for (const [name, { calls, burst, data, shape = [0] }] of Object.entries(WORKLOADS)) {
    if (!only.test(name)) continue;
    const folder = scratchDir();
    const input = data?.() ?? new Uint8Array(0);
    const file = join(folder, 'input');
    writeFileSync(file, input);
    const dtype = input instanceof Uint8Array ? 'uint8' : 'float32';
    const order = (contender: string, count: number): string[] => [
      JSON.stringify({
        name,
        calls: count,
        file,
        dtype,
        shape,
        scratch: join(folder, contender),
      } satisfies Order),
    ];

    const coldMs: number[] = [];
    for (let start = 0; start < COLD_STARTS; start++) {
      const { callMs } = await runJson<Pick<Timing, 'callMs'>>(
        new URL('./first-burst.js', import.meta.url),
        order(`cold-${start}`, burst),
      );
      coldMs.push(callMs);
    }
    const ours = await runJson<Timing>(
      new URL('./ours.js', import.meta.url),
      order('ours', calls[0]),
    );
    const peers = await runPeer<Record<string, Timing>>('writers.py', order('python', calls[1]));
    if (/scalar|tags|histogram/.test(name)) {
      peers['tfjs-node'] = await runJson<Timing>(
        new URL('./tfjs-node.js', import.meta.url),
        order('tfjs', calls[1]),
      );
    }
    rmSync(folder, { recursive: true });

    const best = (key: keyof Timing): [string, Timing] =>
      Object.entries(peers).sort(([, a], [, b]) => Number(a[key]) - Number(b[key]))[0];
    const [peer, fastest] = best('totalMs');
    const { callMs } = best('callMs')[1];
    rows.push({
      work: name,
      burst: figure(burst),
      'cold call': duration(percentile(coldMs, 0.5)),
      call: duration(ours.callMs),
      '99th percentile': duration(ours.p99Ms as number),
      "peer's call": duration(callMs),
      share: `1/${figure(callMs / ours.callMs)}`,
      'calls/s': figure(1000 / ours.totalMs),
      "peer's calls/s": `${figure(1000 / fastest.totalMs)} (${peer})`,
      throughput: `${figure(fastest.totalMs / ours.totalMs)}×`,
      bytes: `${figure(ours.bytes / fastest.bytes)}×`,
    });
  }
  if (rows.length > 0) printTable('Writing', rows);
}
