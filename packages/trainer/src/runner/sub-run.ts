// TensorBoard hides a curve's points when their steps are logged again in the same directory. So
// only a place's first run logs into the place itself, and later ones into `run-2`, `run-3`, ...
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { isEventFileName, OWN_SUFFIX } from '@pkg/shared/event-files';
import { SummaryWriter, type SummaryWriterOptions } from '@pkg/summary-writer';
import { type Place, RESUMABLE } from '../checkpoint/format.js';

/** Where this process's runners have logged. Elsewhere, its event files are the user's own. */
const usedPlaces = new Set<string>();

/**
 * Chooses the folder for the events of a run that has no checkpoint, `''` being the work directory.
 * Under `resume` that may be the folder of an attempt that died before its first checkpoint.
 *
 * @param stored The paths of the files under `s3Dir`.
 */
export function claimSubRun(
  { workDir, s3Dir }: Place,
  stored: string[],
  resume: boolean,
): { subRun: string; isRetry: boolean } {
  const places = s3Dir ? [workDir, s3Dir.replace(/\/+$/, '')] : [workDir];
  const hasRunHere = places.some((place) => usedPlaces.has(place));
  for (const place of places) usedPlaces.add(place);
  const isEarlier = (name: string): boolean =>
    isEventFileName(name) && (hasRunHere || !name.includes(OWN_SUFFIX));

  for (let count = 1; ; count++) {
    const subRun = nameOf(count);
    const folder = join(workDir, subRun);
    mkdirSync(folder, { recursive: true });
    const remote = stored.filter((path) => posix.dirname(path) === (subRun || '.'));
    const names = [...readdirSync(folder), ...remote.map((path) => posix.basename(path))];
    const isRetry = resume && names.includes(RESUMABLE);
    if (!isRetry && names.some(isEarlier)) continue;
    if (resume) writeFileSync(join(folder, RESUMABLE), '', { flag: 'a' });
    return { subRun, isRetry };
  }
}

/** The folder of a directory's newest run. */
export function newestSubRun(directory: string): string {
  let count = 1;
  while (existsSync(join(directory, nameOf(count + 1)))) count++;
  return nameOf(count);
}

function nameOf(count: number): string {
  return count === 1 ? '' : `run-${count}`;
}

/** Opens a directory's writer, which is the one to sync and close, and that of its sub-run. */
export async function openWriters(
  options: SummaryWriterOptions & { purgeStep?: number },
  subRun: string,
): Promise<{ root: SummaryWriter; writer: SummaryWriter }> {
  const { purgeStep } = options;
  // A purge in the directory itself would hide the first run's points.
  const root = new SummaryWriter({ ...options, purgeStep: subRun ? undefined : purgeStep });
  if (!subRun) return { root, writer: root };
  if (purgeStep !== undefined) await purge(join(root.logDir, subRun), purgeStep);
  return { root, writer: root.child(subRun) };
}

/** Purges a folder's run, and those of its children. */
async function purge(folder: string, purgeStep: number): Promise<void> {
  mkdirSync(folder, { recursive: true });
  const logDirs = readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter(({ name }) => isEventFileName(name))
    .map(({ parentPath }) => parentPath);
  for (const logDir of new Set(logDirs)) await new SummaryWriter({ logDir, purgeStep }).close();
}
