import { existsSync, mkdirSync } from 'node:fs';
import { isAbsolute, join, relative, resolve } from 'node:path';
import type { ConnectionOptions, MirrorOptions } from '@pkg/s3-sync';
import { codeOf, SidelogError } from '@pkg/shared/errors';
import { timestamp } from './logger.js';

/** How to reach an `s3Dir`, and how often to sync it. */
export type S3Options = Omit<MirrorOptions, 'last' | 'exclude'>;

/** A directory, and the prefix that mirrors it. */
export interface Place {
  /** An absolute path. */
  readonly workDir: string;
  readonly s3Dir?: string;
  readonly s3Options?: S3Options;
}

/** The options that a single transfer takes. */
export function connectionOf({ s3Options = {} }: Pick<Place, 's3Options'>): ConnectionOptions {
  const { intervalMs: _, deadlineMs: __, ...connection } = s3Options;
  return connection;
}

interface WorkDirOptions {
  workDir?: string;
  s3Dir?: string;
  resume?: boolean;
}

/**
 * The work directory of a run, or nothing for a new folder under `runs`.
 *
 * @throws `ERR_INVALID_OPTION` under `resume`, if a restarted job could not find its checkpoints.
 */
export function chooseWorkDir({ workDir, s3Dir, resume }: WorkDirOptions): string | undefined {
  const output = process.env.SM_OUTPUT_DATA_DIR || undefined;
  if (!resume || s3Dir) return workDir ?? output;
  if (!output) {
    if (workDir) return workDir;
    throw refuse('resume needs workDir or s3Dir, to say which run goes on');
  }

  // SageMaker's output directory is /opt/ml/output/data. A restarted job gets back only the folder
  // /opt/ml/checkpoints, which exists if the job was given a place in S3 for it.
  const root = resolve(output, '../..');
  const restored = join(root, 'checkpoints');
  const lost = [output, ...['output', 'model', 'code'].map((name) => join(root, name))];
  if (!existsSync(restored)) lost.push(restored);
  const chosen = workDir ?? restored;
  if (!lost.some((folder) => isWithin(folder, chosen))) return chosen;
  throw refuse(
    `resume cannot work, because SageMaker does not give ${resolve(workDir ?? output)} back to a ` +
      `restarted job. Set s3Dir, or give the job a checkpoint_s3_uri and ` +
      (workDir ? `use a workDir in ${restored}` : `the run will use ${restored}`),
  );
}

/** Makes the directory, or a new one named after the time, and gives its absolute path. */
export function makeWorkDir(given: string | undefined): string {
  mkdirSync(given ?? 'runs', { recursive: true });
  if (given) return resolve(given);
  for (let attempt = 1; ; attempt++) {
    const directory = resolve('runs', timestamp() + (attempt > 1 ? `-${attempt}` : ''));
    try {
      mkdirSync(directory);
      return directory;
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
  }
}

function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return !(way === '..' || /^\.\.[/\\]/.test(way) || isAbsolute(way));
}

function refuse(fault: string): SidelogError {
  return new SidelogError('ERR_INVALID_OPTION', `Runner: ${fault}`);
}
