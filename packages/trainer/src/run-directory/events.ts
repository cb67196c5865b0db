import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';
import { isPlainPath, originalOf } from '@pkg/s3-sync/internal';
import { isEventFileName } from '@pkg/shared/event-files';
import { SummaryWriter, type SummaryWriterOptions } from '@pkg/summary-writer';

/**
 * `root` is the directory's writer, the one to sync and close. `writer` logs to the run's own
 * folder.
 */
export interface Writers {
  readonly root: SummaryWriter;
  readonly writer: SummaryWriter;
}

export async function openWriters(
  options: SummaryWriterOptions & { logDir: string; purgeStep?: number },
  subRun: string,
): Promise<Writers> {
  const { logDir, purgeStep } = options;
  if (subRun && purgeStep !== undefined) await purge(join(logDir, subRun), purgeStep);
  // A purge in the directory itself would hide the first run's points.
  const root = new SummaryWriter({ ...options, purgeStep: subRun ? undefined : purgeStep });
  return { root, writer: subRun ? root.child(subRun) : root };
}

/**
 * Creates in each folder an empty file with the name of its newest event file in S3, for a later
 * fetch to fill. New files are then named to sort after it, whatever the clocks of the two machines
 * say.
 */
export function reserveNames(workDir: string, stored: string[]): void {
  const eventFiles = stored.filter(
    (path) => isEventFileName(posix.basename(path)) && isPlainPath(path),
  );
  const newest = new Map(eventFiles.sort().map((path) => [posix.dirname(path), path]));
  for (const path of newest.values()) {
    // If this disk uploaded the file under an alias, it has the file already and must not get a
    // second copy.
    if (existsSync(join(workDir, originalOf(path)))) continue;
    const file = join(workDir, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, '', { flag: 'a' });
  }
}

/** Purges a folder's run, and those of its children. */
async function purge(folder: string, purgeStep: number): Promise<void> {
  mkdirSync(folder, { recursive: true });
  const logDirs = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter(({ name }) => isEventFileName(name))
    .map(({ parentPath }) => parentPath);
  for (const logDir of new Set(logDirs)) await new SummaryWriter({ logDir, purgeStep }).close();
}
