import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import type { Place } from '../../run-directory/place.js';
import { damageReport, folderNames, verify } from '../folder.js';
import { FOLDER, type Lineage, MANIFEST, newestFirst, type Snapshot } from '../format.js';
import { belongsTo, readCheckpoint } from './files.js';
import { download, storedManifest } from './transfers.js';

/** The checkpoints that a run finds on disk and in S3 before it starts, by name. */
export interface Survey {
  /** Those on disk, and those in S3, that are not known to be damaged. */
  local: string[];
  remote: string[];
  /** The folders in S3 that have no manifest, because their upload was cut short. */
  unfinished: string[];
  damaged: string[];
  /** What the user should be warned of. */
  warnings: string[];
  found?: { name: string; path: string; snapshot: Snapshot; lineage: Lineage };
}

/**
 * Looks for earlier checkpoints. Under `resume` it reads the newest whole one, and sees that the
 * best is on disk too.
 *
 * @param stored The paths of the files in S3.
 */
export async function survey(place: Place, stored: string[], resume: boolean): Promise<Survey> {
  const { workDir, s3Dir } = place;
  const pathOf = (name: string): string => join(workDir, FOLDER, name);
  const entries = await folderNames(workDir);
  const inS3 = stored.map((path) => path.split('/')).filter(([folder]) => folder === FOLDER);
  const remote = new Set(
    newestFirst(inS3.filter(([, , file]) => file === MANIFEST).map(([, name]) => name)),
  );
  const unfinished = newestFirst(inS3.map(([, name]) => name)).filter((name) => !remote.has(name));
  const local = new Set(newestFirst(entries));
  if (!resume && local.size + remote.size > 0) {
    throw new SidelogError(
      'ERR_ALREADY_USED',
      `${printable(local.size > 0 ? workDir : String(s3Dir))} holds the checkpoints of a run. Set resume to go on with it, or choose another place`,
    );
  }
  for (const draft of entries.filter((name) => /^iter-.*\.tmp$/.test(name)))
    await rm(pathOf(draft), { recursive: true });

  const warnings: string[] = [];
  const damaged = new Set<string>();

  /** Reads a checkpoint from disk, or failing that from S3. A damaged one is noted instead. */
  async function obtain<Result>(
    name: string,
    read: (path: string) => Promise<Result>,
  ): Promise<Result | undefined> {
    let report: string | undefined = printable(`The checkpoint ${pathOf(name)} is missing`);
    try {
      if (local.has(name)) return await read(pathOf(name));
    } catch (error) {
      report = damageReport(pathOf(name), error);
    }
    // A failed fetch throws, because a checkpoint that cannot be reached must not be skipped as
    // damaged.
    if (remote.has(name)) report = await download(place, name);
    if (report === undefined) {
      local.add(name);
      return read(pathOf(name));
    }
    warnings.push(report);
    damaged.add(name);
    return undefined;
  }

  /** The newest whole checkpoint of a run that was its best when it was saved. */
  async function earlierBest(run: string | undefined): Promise<string | undefined> {
    for (const name of newestFirst([...local, ...remote])) {
      if (damaged.has(name)) continue;
      const text = local.has(name)
        ? await readFile(join(pathOf(name), MANIFEST), 'utf8').catch(() => '')
        : await storedManifest(place, name);
      const isBest = belongsTo(text, run) && JSON.parse(text).best === name;
      if (isBest && (await obtain(name, verify))) return name;
    }
    return undefined;
  }

  let found: Survey['found'];
  for (const name of newestFirst([...local, ...remote])) {
    const checkpoint = await obtain(name, readCheckpoint);
    found = checkpoint && { name, path: pathOf(name), ...checkpoint };
    if (found) break;
  }
  if (!found && warnings.length > 0) {
    throw new SidelogError(
      'ERR_DAMAGED_CHECKPOINT',
      `No checkpoint can be resumed. ${warnings.join('. ')}. To start afresh, choose another place`,
    );
  }
  const { best, damaged: known = [] } = found?.lineage ?? {};
  if (found && best && best !== found.name && !(await obtain(best, verify))) {
    // Without a new best, the best remaining checkpoint would be pruned like any other.
    const standIn = await earlierBest(found.lineage.run);
    if (standIn)
      warnings.push(`${standIn}, the best checkpoint before ${printable(best)}, takes its place`);
    found.lineage.best = standIn ?? best;
  }

  for (const name of known)
    if (name !== found?.name && (local.has(name) || remote.has(name))) damaged.add(name);
  for (const name of local)
    if (!remote.has(name) && !existsSync(join(pathOf(name), MANIFEST))) damaged.add(name);
  const whole = (names: Set<string>): string[] => [...names].filter((name) => !damaged.has(name));
  return {
    local: whole(local),
    remote: whole(remote),
    unfinished,
    damaged: [...damaged],
    warnings,
    found,
  };
}
