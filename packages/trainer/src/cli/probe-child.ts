// The process that `probe` starts. It trains a small network on the backend, and then on the CPU.
import { messageOf } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { type BackendName, useBackend } from '../use-backend.js';
import type { Probe } from './probe.js';
import { compareWithCpu } from './trial.js';

async function tryBackend(name?: BackendName): Promise<Probe> {
  const lines: string[] = [];
  try {
    // A cached program would hide a compiler that does not work.
    const options = { tf32: false, cacheDir: false as const };
    const info = await useBackend(name, { ...options, log: (line) => lines.push(line) });
    // Otherwise WebGPU leaves small tensors to JavaScript.
    if (info.backend === 'webgpu') tf.env().set('WEBGPU_CPU_FORWARD', false);
    const line = lines[lines.length - 1].replace('Backend: ', '');
    await compareWithCpu();
    return { works: true, ...info, line };
  } catch (error) {
    return { works: false, line: messageOf((error as Error).cause ?? error) };
  }
}

process.send?.(await tryBackend(process.argv[2] as BackendName | undefined), () => process.exit());
