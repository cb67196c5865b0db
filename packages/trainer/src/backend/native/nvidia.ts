import { spawnSync } from 'node:child_process';

/** Whether NVIDIA's driver lists a GPU, whatever TensorFlow makes of it. */
export function hasNvidiaGpu(): boolean {
  const { status, stdout } = spawnSync('nvidia-smi', ['-L'], { encoding: 'utf8', timeout: 10_000 });
  return status === 0 && stdout.startsWith('GPU ');
}
