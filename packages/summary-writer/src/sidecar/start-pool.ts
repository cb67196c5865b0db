import { SHARE_ENV } from 'node:worker_threads';
import type { Piscina } from 'piscina';

type PoolOptions = ConstructorParameters<typeof Piscina>[0];

/**
 * Starts a pool on a module of the `pool` folder. The sidecar owns its pools because one owned by
 * the caller would stall whenever the caller is busy. piscina loads only once it is needed.
 */
export async function startPool(module: string, options: PoolOptions): Promise<Piscina> {
  const { Piscina } = await import('piscina');
  return new Piscina({
    filename: new URL(`../pool/${module}`, import.meta.url).href,
    env: SHARE_ENV,
    // With atomics, a worker's timers and sockets freeze between tasks, and a `console.log` in it
    // would wait for the caller's event loop.
    atomics: 'disabled',
    recordTiming: false,
    ...options,
  });
}
