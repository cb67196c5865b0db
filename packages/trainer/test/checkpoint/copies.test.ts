import { hasConda } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { copyOut } from '../../dist/checkpoint/copies.js';
import { useBackend } from '../../dist/index.js';

const BACKENDS = ['cpu', 'wasm', ...(hasConda() ? ['tensorflow'] : [])];

test.each(BACKENDS)('on %s, a snapshot has values of its own', async (backend) => {
  await useBackend(backend, { log() {} });
  for (const size of [3, 10_000]) {
    for (const tensor of [tf.tensor(new Float32Array(size).fill(2)), tf.ones([size]).add(1)]) {
      (await copyOut(tensor)).fill(0);
      expect(new Set(await copyOut(tensor))).toEqual(new Set([2]));
    }
  }
});

test.runIf(hasConda()).each(['tensorflow', 'cpu'])(
  'it copies a weight once and leaves it on native TensorFlow, while the backend is %s',
  async (backend) => {
    await useBackend('tensorflow', { log() {} });
    const layer = tf.layers.dense({ units: 100 });
    const output = layer.apply(tf.ones([100, 100]));
    await tf.setBackend(backend);
    const moves = vi.spyOn(tf.engine(), 'moveData');
    const copies = vi.spyOn(Float32Array.prototype, 'slice');
    onTestFinished(() => void vi.restoreAllMocks());
    for (const tensor of [output, layer.getWeights()[0]]) await copyOut(tensor);
    expect([moves.mock.calls.length, copies.mock.calls.length]).toEqual([0, 0]);
  },
);
