import { runInNewContext } from 'node:vm';
import { realProcess } from './process.js';

/**
 * Collects this thread's garbage now. Shared memory goes back to the system only once every thread
 * that has seen it has done so, which an idle thread never does by itself.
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
