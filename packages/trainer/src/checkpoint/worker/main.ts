import { join } from 'node:path';
import { type PlainError, toPlainError } from '@pkg/shared/errors';
import { folderNames } from '../folder.js';
import { FOLDER, type Lineage, type Snapshot } from '../format.js';
import { removeCheckpoint, writeCheckpoint } from './files.js';
import { survey } from './survey.js';

/** What the training thread can ask of the checkpoint worker. */
export interface Tasks {
  survey: typeof survey;
  write(workDir: string, name: string, snapshot: Snapshot, lineage: Lineage): Promise<void>;
  /** Removes those of the checkpoints that are on this disk, and gives their names. */
  prune(workDir: string, names: string[]): Promise<string[]>;
}

const tasks: Tasks = {
  survey,
  write: (workDir, name, snapshot, lineage) =>
    writeCheckpoint(join(workDir, FOLDER, name), snapshot, lineage),
  async prune(workDir, names) {
    const onDisk = new Set(await folderNames(workDir));
    const present = names.filter((name) => onDisk.has(name));
    for (const name of present) await removeCheckpoint(join(workDir, FOLDER, name));
    return present;
  },
};

export default async function run([task, args]: [keyof Tasks, unknown[]]): Promise<
  { result: unknown } | { error: PlainError }
> {
  try {
    return { result: await Reflect.apply(tasks[task], undefined, args) };
  } catch (error) {
    return { error: toPlainError(error, 'ERR_CHECKPOINT') };
  }
}
