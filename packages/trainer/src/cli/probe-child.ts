// The process that `probe` starts. It takes one gradient of a convolution on the backend.
import { messageOf } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { type BackendName, useBackend } from '../backend/use-backend.js';
import type { Probe } from './probe.js';

async function tryBackend(name?: BackendName): Promise<Probe> {
  const lines: string[] = [];
  try {
    const info = await useBackend(name, { log: (line) => lines.push(line) });
    const convolve = (filter: tf.Tensor): tf.Tensor =>
      tf.conv2d(tf.ones<tf.Rank.R4>([1, 3, 3, 1]), filter as tf.Tensor4D, 1, 'valid');
    await tf
      .grad(convolve)(tf.ones([2, 2, 1, 1]))
      .data();
    return { works: true, ...info, line: lines[0].replace('Backend: ', '') };
  } catch (error) {
    return { works: false, line: messageOf((error as Error).cause ?? error) };
  }
}

process.send?.(await tryBackend(process.argv[2] as BackendName | undefined), () => process.exit());
