import type { Dirent, Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import { isEventFileName } from '@pkg/shared/event-files';
import { printable } from '@pkg/shared/text';

/** A folder's event files, in the order that TensorBoard reads them. */
export interface RunFiles {
  name: string;
  files: string[];
  /** Why the folder could not be listed. */
  error?: Error;
}

/** Finds the runs at a path, which may be one file or a tree. Links are followed, but no cycle. */
export async function* findRuns(path: string): AsyncGenerator<RunFiles> {
  const stats = await statIfThere(path);
  if (!stats) {
    const hint = /^s3:/i.test(path) ? ' (fetch it first with `s3-sync pull`)' : '';
    throw new SidelogError('ERR_NOT_FOUND', `No such file or directory: ${printable(path)}${hint}`);
  }
  if (stats.isDirectory()) yield* walk(path, '.', []);
  else yield { name: '.', files: [path] };
}

/** The error for a file or folder that cannot be read. The system's messages name the path. */
export function unreadable(cause: unknown): Error {
  if (codeOf(cause) === 'ERR_CORRUPT_RECORD') return cause as Error;
  return new SidelogError('ERR_UNREADABLE', printable(messageOf(cause)), { cause });
}

async function* walk(
  directory: string,
  name: string,
  ancestors: string[],
): AsyncGenerator<RunFiles> {
  let real: string;
  let entries: Dirent[];
  try {
    real = await realpath(directory);
    entries = await readdir(directory, { withFileTypes: true });
  } catch (error) {
    // A run may delete a folder, such as an old checkpoint, while it is read.
    if (codeOf(error) !== 'ENOENT') yield { name, files: [], error: unreadable(error) };
    return;
  }
  if (ancestors.includes(real)) return;

  const files: string[] = [];
  const folders: string[] = [];
  for (const entry of entries) {
    const path = join(directory, entry.name);
    const target = entry.isSymbolicLink() ? await stat(path).catch(() => undefined) : entry;
    if (target?.isDirectory()) folders.push(entry.name);
    else if (target?.isFile() && isEventFileName(entry.name)) files.push(path);
  }
  if (files.length > 0) yield { name, files: files.sort() };
  for (const folder of folders.sort()) {
    yield* walk(join(directory, folder), posix.join(name, folder), [...ancestors, real]);
  }
}

function statIfThere(path: string): Promise<Stats | undefined> {
  return stat(path).catch((error) => {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  });
}
