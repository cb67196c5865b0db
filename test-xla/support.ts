import { scratchDir } from '@pkg/harness';
import { arrayDataset, Runner, useBackend, withSeed } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { vi } from 'vitest';
import { programText } from '../packages/trainer/dist/backend/xla/program-text.js';

/** What the backend has said outside a run. */
export const lines = [];
await useBackend('xla', { cacheDir: false, log: (line) => lines.push(line) });
export const { device } = tf.backend();

/** What `work` asks of the device, and the text of each program that it compiles. */
export async function watch(work) {
  const before = { ...device.counts };
  const spy = vi.spyOn(device, 'compile');
  try {
    await work();
    const programs = spy.mock.calls.map(([program]) => programText(program, device.settings.tf32));
    const counts = Object.entries(device.counts).map(([name, count]) => [
      name,
      count - before[name],
    ]);
    return { ...Object.fromEntries(counts), programs };
  } finally {
    spy.mockRestore();
  }
}

export const occurrences = (text, part) => text.split(part).length - 1;

export const cnn = (...extra) =>
  withSeed(1, () =>
    tf.sequential({
      layers: [
        tf.layers.conv2d({ inputShape: [24, 24, 1], filters: 4, kernelSize: 3 }),
        tf.layers.batchNormalization(),
        tf.layers.reLU(),
        ...extra,
        tf.layers.conv2d({ filters: 2, kernelSize: 3, strides: 2, activation: 'relu' }),
        tf.layers.flatten(),
        tf.layers.dense({ units: 3 }),
      ],
    }),
  );

export const pictures = (count = 32) =>
  arrayDataset(
    {
      x: {
        data: new Float32Array(count * 576).map((_, i) => Math.sin(i * i)),
        shape: [count, 24, 24, 1],
      },
      y: { data: new Int32Array(count).map((_, i) => i % 3), shape: [count] },
    },
    { batchSize: 8, shuffle: true },
  );

export function classify(model, { x, y }, training) {
  const logits = model.apply(x, { training });
  const right = tf.sum(tf.equal(tf.argMax(logits, 1), y));
  return {
    loss: tf.losses.softmaxCrossEntropy(tf.oneHot(y, 3), logits),
    right,
    mean: logits.mean(),
  };
}

export function train({ model = cnn(), ...options }, data = { train: pictures() }) {
  return new Runner({
    model,
    optimizer: tf.train.adam(0.01),
    loss: (batch, { training }) => classify(model, batch, training),
    maxIters: 12,
    seed: 1,
    workDir: scratchDir(),
    quiet: true,
    ...options,
  }).run(data);
}
