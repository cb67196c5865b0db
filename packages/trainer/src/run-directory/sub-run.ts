// TensorBoard hides a curve's points when their steps are logged again in the same directory. So
// only a place's first run logs into the place itself, and later ones into `run-2`, `run-3`, ...
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { isEventFileName, OWN_SUFFIX } from '@pkg/shared/event-files';
import type { Place } from './place.js';

/** An empty file beside the events of a run with `resume`, until its first checkpoint. */
export const RESUMABLE = '.resumable';

/**
 * The places where this process's runners have logged. Its event files elsewhere are from the
 * user's own writers.
 */
const usedPlaces = new Set<string>();

/**
 * Chooses the folder for the events of a run that has no checkpoint, `''` being the work directory.
 * Under `resume` that may be the folder of an attempt that died before its first checkpoint.
 *
 * @param stored The paths of the files under `s3Dir`.
 * @param earliest The first folder to consider.
 */
export function claimSubRun(
  { workDir, s3Dir }: Place,
  stored: string[],
  resume: boolean,
  earliest = '',
): { subRun: string; isRetry: boolean } {
  const places = s3Dir ? [workDir, s3Dir.replace(/\/+$/, '')] : [workDir];
  const hasRunHere = places.some((place) => usedPlaces.has(place));
  for (const place of places) usedPlaces.add(place);
  const isEarlier = (name: string): boolean =>
    isEventFileName(name) && (hasRunHere || !name.includes(OWN_SUFFIX));

  for (let count = Number(earliest.slice('run-'.length) || 1); ; count++) {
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

/** The folder of a place's newest run. */
export function newestSubRun({ workDir }: Place, stored: string[]): string {
  const exists = (name: string): boolean =>
    existsSync(join(workDir, name)) || stored.some((path) => path.startsWith(`${name}/`));
  let count = 1;
  while (exists(nameOf(count + 1))) count++;
  return nameOf(count);
}

function nameOf(count: number): string {
  return count === 1 ? '' : `run-${count}`;
}
