import { mkdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { dirname } from 'node:path';

const RETRY_MS = 200;

/** Runs `work` once no other live process holds the lock, and blocks until then. */
export function whileLocked(lock: string, work: () => void): void {
  mkdirSync(dirname(lock), { recursive: true });
  while (!tryToLock(lock)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
  try {
    work();
  } finally {
    rmSync(lock, { force: true });
  }
}

/** The lock is a link whose target is its holder's process id, so both appear at once. */
function tryToLock(lock: string): boolean {
  try {
    symlinkSync(String(process.pid), lock);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
  try {
    process.kill(Number(readlinkSync(lock)), 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ESRCH') rmSync(lock, { force: true });
  }
  return false;
}
