import type { Stats } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { codeOf, SidelogError } from '@pkg/shared/errors';
import { isEventFileName } from '@pkg/shared/event-files';
import { printable } from '@pkg/shared/text';

/** A folder's event files, in the order that TensorBoard reads them. */
export interface Run {
  name: string;
  files: string[];
}

/** Finds the runs at a path, which may be one file or a tree. Links are followed, but no cycle. */
export async function* findRuns(path: string): AsyncGenerator<Run> {
  const stats = await statIfThere(path);
  if (!stats) {
    const hint = /^s3:/i.test(path) ? ' (fetch it first with `s3-sync pull`)' : '';
    throw new SidelogError('ERR_NOT_FOUND', `No such file or directory: ${printable(path)}${hint}`);
  }
  if (stats.isDirectory()) yield* walk(path, '.', []);
  else yield { name: '.', files: [path] };
}

async function* walk(directory: string, name: string, ancestors: string[]): AsyncGenerator<Run> {
  const real = await realpath(directory);
  if (ancestors.includes(real)) return;

  const files: string[] = [];
  const folders: string[] = [];
  for (const entry of await readdir(directory, { withFileTypes: true })) {
    const path = join(directory, entry.name);
    const target = entry.isSymbolicLink() ? await statIfThere(path) : entry;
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
