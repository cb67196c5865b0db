// Trains a large model with Adam, saves once, and prints what the save cost.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findCheckpoint, Runner, useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { newWorkDir } from '../../work-dir.js';

export interface Cost {
  /** How long training stood still. */
  stallMs: number;
  /** Until the checkpoint was synced to the disk. */
  totalMs: number;
  /** The peak of resident memory, over what training had. */
  extraBytes: number;
  bytes: number;
  /** One copy of as many bytes into fresh memory, at its quickest. */
  copyMs?: number;
}

const [width, depth] = process.argv.slice(2).map(Number);
/** By then, the step is compiled and the memory pool has stopped growing. */
const SAVED_ITER = 8;

function memory(field: 'VmRSS' | 'VmHWM'): number {
  const status = readFileSync('/proc/self/status', 'utf8');
  return 1024 * Number.parseInt(status.slice(status.indexOf(field) + field.length + 1), 10);
}

await useBackend('tensorflow', { log() {} });
const model = tf.sequential({
  layers: Array.from({ length: depth }, () =>
    tf.layers.dense({ inputShape: [width], units: width, kernelInitializer: 'glorotUniform' }),
  ),
});

let [before, askedAt, stallMs] = [0, 0, 0];
const { workDir } = await new Runner({
  model,
  optimizer: tf.train.adam(1e-5),
  loss: ({ x }) => ({ loss: tf.mean(tf.square(model.apply(x) as tf.Tensor)) }),
  maxIters: SAVED_ITER + 1,
  workDir: newWorkDir(),
  quiet: true,
  hooks: [
    {
      priority: 'LOWEST',
      async betweenIters({ iter, saveCheckpoint }) {
        if (iter !== SAVED_ITER) return;
        // This starts the peak again.
        writeFileSync('/proc/self/clear_refs', '5');
        [before, askedAt] = [memory('VmRSS'), performance.now()];
        await saveCheckpoint();
      },
      beforeTrainIter({ iter }) {
        if (iter === SAVED_ITER) stallMs = performance.now() - askedAt;
      },
    },
  ],
}).run({ train: [{ x: tf.ones([8, width]) }] });
const [totalMs, extraBytes] = [performance.now() - askedAt, memory('VmHWM') - before];

const folder = await findCheckpoint(workDir);
const bytes = readdirSync(folder).reduce((sum, name) => sum + statSync(join(folder, name)).size, 0);
const source = new Uint8Array(bytes).fill(1);
const copies = Array.from({ length: 5 }, () => {
  const start = performance.now();
  source.slice();
  return performance.now() - start;
});
const cost: Cost = { stallMs, totalMs, extraBytes, bytes, copyMs: Math.min(...copies) };
console.log(JSON.stringify(cost));
