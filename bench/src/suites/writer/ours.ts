// Times one workload with SummaryWriter, in a process of its own.
import { rmSync } from 'node:fs';
import { SummaryWriter } from '@pkg/summary-writer';
import { percentile } from '../../report.js';
import { bytesIn, type Order, RUNS, readInput, type Timing } from './timing.js';
import { WORKLOADS } from './workloads.js';

const BURSTS = 9;

const order: Order = JSON.parse(process.argv[2]);
const { calls, scratch: logDir } = order;
const { log, burst } = WORKLOADS[order.name];
const input = readInput(order);

function timeCalls(writer: SummaryWriter, count: number): number {
  const start = performance.now();
  for (let step = 0; step < count; step++) log(writer, step, input);
  return (performance.now() - start) / count;
}

let totalMs = Number.POSITIVE_INFINITY;
let bytes = 0;
for (let run = 0; run < RUNS; run++) {
  const start = performance.now();
  const writer = new SummaryWriter({ logDir });
  timeCalls(writer, calls);
  await writer.close();
  totalMs = Math.min(totalMs, (performance.now() - start) / calls);
  bytes = bytesIn(logDir) / calls;
  rmSync(logDir, { recursive: true });
}

// The caller's time is taken in bursts that stay below the cap, while the other threads work.
// Reading the clock costs about as much as a scalar, so single calls are timed apart from the mean.
const writer = new SummaryWriter({ logDir });
const means: number[] = [];
const singles: number[] = [];
for (let round = 0; round < BURSTS; round++) {
  means.push(timeCalls(writer, burst));
  await writer.flush();
  if (round % 3 > 0) continue;
  for (let call = 0; call < burst; call++) singles.push(timeCalls(writer, 1));
  await writer.flush();
}
await writer.close();

console.log(
  JSON.stringify({
    callMs: percentile(means, 0.5),
    p99Ms: percentile(singles, 0.99),
    totalMs,
    bytes,
  } satisfies Timing),
);
