import { type Dirent, type Stats, statSync } from 'node:fs';
import { lstat, readdir, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join, posix } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import { foldersAbove, type Kind, kindOf, REPLACED_FOLDER } from '../layout/names.js';
import { PART_BYTES } from '../layout/parts.js';
import type { Problems } from '../report/problems.js';
import { fileChanged, ifPresent, md5Of } from './read.js';

/** A file as a walk found it. */
export interface LocalFile {
  path: string;
  fullPath: string;
  size: number;
  modifiedMs: number;
  inode: number;
  /** Differs once the file is written to or replaced. */
  stamp: string;
  /** The file was written so recently that another write could leave it the same stamp. */
  mayChangeUnseen: boolean;
}

/** The resolution of file timestamps is finer than this. */
const FILE_TIME_TICK_MS = 50;

function toLocalFile(
  path: string,
  fullPath: string,
  { ino, size, mtimeMs, ctimeMs }: Stats,
): LocalFile {
  return {
    path,
    fullPath,
    size,
    modifiedMs: mtimeMs,
    inode: ino,
    // A copy can be given any mtime, but not its ctime.
    stamp: `${ino}:${size}:${mtimeMs}:${ctimeMs}`,
    // A larger file takes longer than a tick to write.
    mayChangeUnseen: size <= PART_BYTES && Math.abs(Date.now() - ctimeMs) < FILE_TIME_TICK_MS,
  };
}

/**
 * Stats the file again. The walk has just cached it, so a synchronous call is quicker than the
 * thread pool.
 */
export function lookAgain({ path, fullPath }: LocalFile): LocalFile {
  const stats = statSync(fullPath);
  if (!stats.isFile()) throw fileChanged(fullPath);
  return toLocalFile(path, fullPath, stats);
}

/** An id for a file's machine and path that does not reveal them. */
export function sourceOf({ fullPath }: LocalFile): string {
  return md5Of(Buffer.from(`${hostname()}:${fullPath}`)).toString('hex');
}

/** Finds the files of one kind in and below some folders of a tree, sorted by path. */
export async function walk(
  { directory: root, exclude }: { directory: string; exclude: readonly string[] },
  kind: Kind,
  folders: ReadonlySet<string>,
  problems: Problems,
  onSkip: (warning: Error) => void,
): Promise<LocalFile[]> {
  const files: LocalFile[] = [];

  const isLeftOut = (path: string, isFolder: boolean): boolean => {
    const asPrefix = isFolder ? `${path}/` : path;
    return (
      path.endsWith('.tmp') ||
      path === REPLACED_FOLDER ||
      exclude.some((start) => asPrefix.startsWith(start))
    );
  };

  /**
   * Walks a folder, unless a walk from the root would skip it or another folder's walk covers it.
   */
  const startAt = async (folder: string): Promise<void> => {
    const above = folder === '.' ? [] : foldersAbove(folder);
    if (above.some((path) => folders.has(path))) return;
    for (const path of [folder, ...above].slice(0, -1)) {
      if (isLeftOut(path, true) || !(await lstat(join(root, path))).isDirectory()) return;
    }
    await visitFolder(folder);
  };

  const visitFolder = async (folder: string): Promise<void> => {
    const entries = await readdir(join(root, folder), { withFileTypes: true });
    await Promise.all(
      entries.map((entry) => {
        const path = posix.join(folder, entry.name);
        if (isLeftOut(path, entry.isDirectory())) return undefined;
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

  await Promise.all(
    [...folders].map((folder) => problems.guard(folder, async () => ifPresent(startAt(folder)))),
  );
  return files.sort((a, b) => (a.path < b.path ? -1 : 1));
}
