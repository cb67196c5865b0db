// A file is downloaded under a name of its own and then renamed. That name says whose it is, so that
// a later pull can delete what a killed one left.
import { createHash, randomUUID } from 'node:crypto';
import { lstat, readdir, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { codeOf } from '@pkg/shared/errors';

const HOST = createHash('md5').update(hostname()).digest('hex').slice(0, 8);
const STARTED = String(Math.round(performance.timeOrigin));
/** The host, pid and start of the process, which the first release left out, and a UUID. */
const DRAFT = /^\.(?:([\da-f]{8})-(\d+)-(\d+)\.)?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\.tmp$/;
/** A draft whose process cannot be asked after is abandoned once it has been still for this long. */
const STILL_MS = 3_600_000;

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
    if (hasEnded || Date.now() - (await lstat(path)).ctimeMs > STILL_MS) await rm(path);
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
