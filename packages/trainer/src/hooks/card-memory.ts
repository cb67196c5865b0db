import { type ChildProcess, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import * as tf from '@tensorflow/tfjs';
import { hasNvidiaGpu, visibleCards } from '../backend/cuda/nvidia.js';

const INTERVAL_SECONDS = 2;

/**
 * Follows the memory that is in use on this process's NVIDIA card. One `nvidia-smi` reports it for
 * the whole run, because starting a process holds up the training thread for milliseconds.
 */
export class CardMemory {
  /** In MiB. It is unset without a card, and until the first report. */
  used: number | undefined;
  readonly #child: ChildProcess | undefined;

  constructor() {
    if (['cpu', 'wasm'].includes(tf.getBackend()) || !hasNvidiaGpu()) return;
    const query = ['--query-gpu=memory.used', '--format=csv,noheader,nounits'];
    const which = [`--id=${visibleCards()[0]}`, `--loop=${INTERVAL_SECONDS}`];
    const child = spawn('nvidia-smi', [...query, ...which], {
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    this.#child = child;
    // If a card does not report its memory, as with a MIG instance, the figure is simply left out.
    child.on('error', () => {});
    createInterface(child.stdout).on('line', (line) => {
      if (/^\s*\d+\s*$/.test(line)) this.used = Number(line);
    });
  }

  close(): void {
    this.#child?.kill();
  }
}
