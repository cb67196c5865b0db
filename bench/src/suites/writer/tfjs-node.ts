// Times one workload with tfjs-node's writer, which has scalars and histograms only.
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { loadNativePackage } from '../../../../packages/trainer/dist/backend/native/load-package.js';
import { bytesIn, type Order, RUNS, readInput, type Timing } from './timing.js';
import { tagsOf } from './workloads.js';

interface FileWriter {
  scalar(tag: string, value: number, step: number): void;
  histogram(tag: string, values: tf.Tensor, step: number): void;
  flush(): void;
}

const order: Order = JSON.parse(process.argv[2]);
const node = loadNativePackage().module.node as {
  summaryFileWriter(directory: string): FileWriter;
};
const tags = tagsOf({ scalar: 1, 'ten scalars': 10, '10,000 tags': 10_000 }[order.name] ?? 0);
const values = order.name.startsWith('histogram') ? tf.tensor(readInput(order).data) : undefined;

const best: Timing = {
  callMs: Number.POSITIVE_INFINITY,
  totalMs: Number.POSITIVE_INFINITY,
  bytes: 0,
};
for (let run = 0; run < RUNS; run++) {
  const directory = join(order.scratch, `${run}`);
  const start = performance.now();
  const writer = node.summaryFileWriter(directory);
  for (let step = 0; step < order.calls; step++) {
    for (const tag of tags) writer.scalar(tag, 1 / (step + 1), step);
    if (values) writer.histogram('weights', values, step);
  }
  best.callMs = Math.min(best.callMs, (performance.now() - start) / order.calls);
  writer.flush();
  best.totalMs = Math.min(best.totalMs, (performance.now() - start) / order.calls);
  best.bytes = bytesIn(directory) / order.calls;
}
console.log(JSON.stringify(best));
