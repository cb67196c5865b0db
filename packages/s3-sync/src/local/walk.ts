import { type Dirent, type Stats, statSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import { type Kind, kindOf, REPLACED_FOLDER } from '../layout/names.js';
import type { Problems } from '../report/problems.js';
import { ifPresent } from './read.js';

/** A file as a walk found it. */
export interface LocalFile {
  path: string;
  fullPath: string;
  size: number;
  modifiedMs: number;
  /** Differs once the file is written to or replaced. */
  stamp: string;
}

function toLocalFile(path: string, fullPath: string, { ino, size, mtimeMs }: Stats): LocalFile {
  return { path, fullPath, size, modifiedMs: mtimeMs, stamp: `${ino}:${size}:${mtimeMs}` };
}

/** The same file as it is now. It was seen just before, so asking is quicker than a thread's hand-off. */
export function lookAgain({ path, fullPath }: LocalFile): LocalFile {
  return toLocalFile(path, fullPath, statSync(fullPath));
}

/** Finds the files of one kind in a tree, sorted by path. */
export async function walk(
  { directory: root, exclude }: { directory: string; exclude: readonly string[] },
  kind: Kind,
  problems: Problems,
  onSkip: (warning: Error) => void,
): Promise<LocalFile[]> {
  const files: LocalFile[] = [];

  const visitFolder = async (folder: string): Promise<void> => {
    const entries = await readdir(join(root, folder), { withFileTypes: true });
    await Promise.all(
      entries.map((entry) => {
        const path = posix.join(folder, entry.name);
        if (entry.name.endsWith('.tmp') || path === REPLACED_FOLDER) return undefined;
        const asPrefix = entry.isDirectory() ? `${path}/` : path;
        if (exclude.some((start) => asPrefix.startsWith(start))) return undefined;
        if (entry.isDirectory()) return problems.guard(path, () => visitFolder(path));
        return kindOf(path) === kind
          ? problems.guard(path, () => visitFile(path, entry))
          : undefined;
      }),
    );
  };

  const visitFile = async (path: string, entry: Dirent): Promise<void> => {
    const fullPath = join(root, path);
    // Links may dangle, and a name that is not UTF-8 cannot be opened by its decoded form.
    const mayNotOpen = entry.isSymbolicLink() || path.includes('\uFFFD');
    const stats = await (mayNotOpen ? ifPresent(stat(fullPath)) : stat(fullPath));
    if (stats?.isFile()) {
      files.push(toLocalFile(path, fullPath, stats));
    } else {
      const message = `${printable(fullPath)} is left out: it does not open as a regular file`;
      onSkip(new SidelogError('ERR_NOT_A_FILE', message));
    }
  };

  await problems.guard('.', async () => void (await ifPresent(visitFolder('.'))));
  return files.sort((a, b) => (a.path < b.path ? -1 : 1));
}
