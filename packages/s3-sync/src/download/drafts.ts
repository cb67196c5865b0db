// A file is downloaded under a temporary name, as a draft, and then renamed. That name identifies
// the process, so that a later pull can delete the drafts of one that was killed.
import { createHash, randomUUID } from 'node:crypto';
import { lstat, readdir, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { codeOf } from '@pkg/shared/errors';

const HOST = createHash('md5').update(hostname()).digest('hex').slice(0, 8);
const STARTED = String(Math.round(performance.timeOrigin));
/**
 * A draft's name has the process's host, pid and start time (absent in the first release), and a
 * UUID.
 */
const DRAFT = /^\.(?:([\da-f]{8})-(\d+)-(\d+)\.)?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\.tmp$/;
/**
 * If a draft's process cannot be checked, the draft counts as abandoned once it is unchanged for
 * this long.
 */
const ABANDONED_AFTER_MS = 3_600_000;

/** A new path for a draft in a folder. */
export function draftIn(folder: string): string {
  return join(folder, `.${HOST}-${process.pid}-${STARTED}.${randomUUID()}.tmp`);
}

/** Deletes a folder's abandoned drafts. One that cannot be deleted does no harm to this pull. */
export async function deleteAbandonedDrafts(folder: string): Promise<void> {
  const deleteIfAbandoned = async (name: string): Promise<void> => {
    const [isDraft, host, pid, started] = DRAFT.exec(name) ?? [];
    if (!isDraft) return;
    const path = join(folder, name);
    const hasEnded = host === HOST && !isRunning(Number(pid), started);
    if (hasEnded || Date.now() - (await lstat(path)).ctimeMs > ABANDONED_AFTER_MS) await rm(path);
  };
  await Promise.allSettled((await readdir(folder).catch(() => [])).map(deleteIfAbandoned));
}

function isRunning(pid: number, started: string): boolean {
  // A restarted container gives its process the same pid.
  if (pid === process.pid) return started === STARTED;
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== 'ESRCH';
  }
}
