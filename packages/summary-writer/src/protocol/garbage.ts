import { runInNewContext } from 'node:vm';
import { realProcess } from './process.js';

/**
 * Collects this thread's garbage now. Shared memory is freed only after every thread that has seen
 * it has collected its garbage, and an idle thread never does so by itself.
 */
export function collectGarbage(): void {
  (globalThis.gc ?? borrowGc())?.();
}

/** V8 gives `gc` to each context that is made while its flag is set. */
function borrowGc(): (() => void) | undefined {
  // Loaded only now, since few programs ever come here.
  const { setFlagsFromString } = realProcess.getBuiltinModule('node:v8');
  setFlagsFromString('--expose-gc');
  const gc = runInNewContext('globalThis.gc');
  setFlagsFromString('--no-expose-gc');
  return gc;
}
