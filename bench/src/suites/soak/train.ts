// `train.js MINUTES DIR S3_URL` trains with every kind of logging, and prints a Sample each minute.
// It does not import the harness, which would point it away from the proxy that main.js started.
import { readdirSync } from 'node:fs';
import { loadDigits } from '@pkg/examples/mnist/data';
import { buildCnn, classify } from '@pkg/examples/mnist/model';
import { arrayDataset, CheckpointHook, Runner, TensorBoardHook, useBackend } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { photograph } from '../../inputs.js';

export interface Sample {
  minute: number;
  steps: number;
  'resident MB': number;
  'heap MB': number;
  tensors: number;
  'open files': number;
  threads: number;
}

const [minutes, workDir, s3Dir] = process.argv.slice(2);
await useBackend('tensorflow', { log() {} });
const model = buildCnn();
const picture = { data: photograph(256, 256), shape: [256, 256, 3] };
let minute = 0;

function sample(steps: number): Sample {
  globalThis.gc?.();
  const { rss, heapUsed } = process.memoryUsage();
  return {
    minute,
    steps,
    'resident MB': Math.round(rss / 1e6),
    'heap MB': Math.round(heapUsed / 1e6),
    tensors: tf.memory().numTensors,
    'open files': readdirSync('/proc/self/fd').length,
    threads: readdirSync('/proc/self/task').length,
  };
}

await new Runner({
  model,
  optimizer: tf.train.adam(),
  loss: (batch, { training }) => classify(model, batch, training),
  maxIters: Number.MAX_SAFE_INTEGER,
  workDir,
  s3Dir,
  s3Options: { intervalMs: 5000 },
  quiet: true,
  hooks: [
    new TensorBoardHook({ interval: 1, weightsInterval: 50, imageInterval: 50 }),
    new CheckpointHook({ everyIters: 1000 }),
    {
      beforeRun: ({ logBuffer }) => logBuffer.setImage('picture', picture),
      betweenIters({ iter, stop }) {
        if (process.uptime() < 60 * (minute + 1)) return;
        minute++;
        console.log(JSON.stringify(sample(iter)));
        if (minute >= Number(minutes)) stop();
      },
    },
  ],
}).run({ train: arrayDataset(loadDigits('train', 12_800), { batchSize: 64, shuffle: true }) });
