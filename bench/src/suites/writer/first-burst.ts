// Times the first calls of a new process: the code is not optimised yet, the threads are starting,
// and the shared memory has never been written to.
import { SummaryWriter } from '@pkg/summary-writer';
import { type Order, readInput } from './timing.js';
import { WORKLOADS } from './workloads.js';

const order: Order = JSON.parse(process.argv[2]);
const { log } = WORKLOADS[order.name];
const input = readInput(order);

const writer = new SummaryWriter({ logDir: order.scratch });
const start = performance.now();
for (let step = 0; step < order.calls; step++) log(writer, step, input);
const callMs = (performance.now() - start) / order.calls;
await writer.close();

console.log(JSON.stringify({ callMs }));
