// Reads each workload's folder twice, and prints the paces of both passes. It needs Linux.
import { readFileSync } from 'node:fs';
import { type BackendName, type ImageFolder, imageFolder, useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';

export interface Workload {
  folder: string;
  size: number;
  batchSize: number;
  workers: number;
  /** A flip, and a random crop or for tiny pictures a shift. */
  augment: boolean;
}

export interface Pace {
  perSecond: number;
  /** The CPU time that a batch costs the thread that takes it. */
  threadMs: number;
}

const threadMs = (): number =>
  Number(readFileSync('/proc/thread-self/schedstat', 'utf8').split(' ')[0]) / 1e6;

function open({ folder, size, batchSize, workers, augment }: Workload): Promise<ImageFolder> {
  return imageFolder(folder, {
    size,
    batchSize,
    workers,
    shuffle: true,
    mean: [0.485, 0.456, 0.406],
    std: [0.229, 0.224, 0.225],
    randomFlip: augment,
    ...(augment && (size > 32 ? { randomCrop: 0.08 } : { randomShift: 4 })),
  });
}

async function readPass(pictures: ImageFolder, epoch: number): Promise<Pace> {
  const [startMs, busyMs] = [performance.now(), threadMs()];
  for await (const { batch } of pictures.batchesFrom(0, { epoch, seed: 1, rank: 0, worldSize: 1 }))
    tf.dispose(batch);
  return {
    perSecond: (1000 * pictures.length) / (performance.now() - startMs),
    threadMs: (threadMs() - busyMs) / pictures.batchCount(1),
  };
}

await useBackend(process.env.BENCH_BACKEND as BackendName | undefined, { log() {} });
const paces: Pace[][] = [];
for (const workload of JSON.parse(process.argv[2])) {
  const pictures = await open(workload);
  paces.push([await readPass(pictures, 0), await readPass(pictures, 1)]);
  await pictures.close();
}
console.log(JSON.stringify(paces));
