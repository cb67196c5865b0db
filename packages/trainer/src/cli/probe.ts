import { fork } from 'node:child_process';
import { once } from 'node:events';
import type { BackendInfo, BackendName } from '../backend/backend.js';

/** How a backend fared: `useBackend`'s line if it trained, or else what went wrong. */
export type Probe =
  ({ works: true } & BackendInfo & { line: string }) | { works: false; line: string };

/**
 * Tries the named backend, or the automatic choice, in a new process: a library cannot be loaded
 * twice, and one that does not suit the machine takes its process down with it.
 */
export async function probe(name?: BackendName): Promise<Probe> {
  const child = fork(new URL('./probe-child.js', import.meta.url), name ? [name] : [], {
    execArgv: [],
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    timeout: 300_000,
  });
  let result: Probe | undefined;
  child.on('message', (message) => {
    result = message as Probe;
  });
  const [code, signal] = await once(child, 'close');
  return result ?? { works: false, line: `loading it ended the process (${signal ?? code})` };
}
