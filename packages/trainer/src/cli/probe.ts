import { fork } from 'node:child_process';
import { once } from 'node:events';
import { SidelogError } from '@pkg/shared/errors';
import type { BackendInfo, BackendName } from '../backend/backend.js';

/**
 * The result of trying a backend: `useBackend`'s line if it trained as the CPU does, or else what
 * went wrong.
 */
export type Probe =
  ({ works: true } & BackendInfo & { line: string }) | { works: false; line: string };

/**
 * Tries the named backend, or the automatic choice, in a new process: a library cannot be loaded
 * twice, and one that does not suit the machine takes its process down with it.
 */
export async function probe(name?: BackendName, env: NodeJS.ProcessEnv = {}): Promise<Probe> {
  const child = fork(new URL('./probe-child.js', import.meta.url), name ? [name] : [], {
    env: { ...process.env, ...env },
    execArgv: [],
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
    timeout: 300_000,
  });
  let result: Probe | undefined;
  let stderr = '';
  child.on('message', (message) => {
    result = message as Probe;
  });
  child.stderr?.setEncoding('utf8').on('data', (text: string) => {
    stderr += text;
  });
  const [code, signal] = await once(child, 'close');
  const lastWords = stderr.trim() && `: ${stderr.trim().split('\n').slice(-5).join(' ')}`;
  return result ?? { works: false, line: `it ended the process (${signal ?? code})${lastWords}` };
}

/**
 * The line of a backend that trained, and did so on the GPU if that is wanted.
 *
 * @throws `ERR_SETUP_FAILED` otherwise.
 */
export function requireWorking(result: Probe, { onGpu }: { onGpu: boolean }): string {
  if (!result.works) throw new SidelogError('ERR_SETUP_FAILED', result.line);
  if (onGpu && result.device !== 'gpu') {
    throw new SidelogError('ERR_SETUP_FAILED', `it leaves the NVIDIA GPU unused: ${result.line}`);
  }
  return result.line;
}
