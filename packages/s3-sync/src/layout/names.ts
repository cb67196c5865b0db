// How files are named in the bucket. This is a stored format: see docs/s3.md.
// A path is relative to the mirrored directory or to the prefix, with `/` between names.
import { posix, sep } from 'node:path';
import { isEventFileName } from '@pkg/shared/event-files';

/** Event files and logs go up as segments. Any other file goes up whole, and has segments only while it grows. */
export type Kind = 'events' | 'log' | 'whole';

/** The folder under the prefix that keeps the old versions of replaced files. */
export const REPLACED_FOLDER = '.replaced';

/**
 * The object that holds a live run's lease on its prefix. It is not part of the directory, so it is
 * never pulled.
 */
export const LEASE_NAME = '.lease.tmp';

const OFFSET_DIGITS = 16;
/** Ends the segments of a `whole` file. Without it they could not be told from files with numbers in their names. */
const SEGMENT_SUFFIX = '.segment';
const SEGMENT = /^(.+)\.(\d{16})(\.segment)?$/s;
/** No file is this long. A time in microseconds has 16 digits too, and is above it. */
const MAX_OFFSET = 1e15;
const EVENT_ALIAS = /^(.+?)~(\d{6})~(.+)$/s;

function kindOfName(name: string): Kind {
  if (isEventFileName(name)) return 'events';
  return /\.(log|jsonl)$/i.test(name) ? 'log' : 'whole';
}

function suffixOf(path: string): string {
  return kindOfName(posix.basename(path)) === 'whole' ? SEGMENT_SUFFIX : '';
}

/**
 * How a local file is uploaded. A file named like a segment, as other tools download them, is not
 * split again.
 */
export function kindOf(path: string): Kind {
  return parseKey(path).start > 0 ? 'whole' : kindOfName(posix.basename(path));
}

/** The key, below the prefix, of the segment that starts at byte `start` of a file. */
export function segmentKey(path: string, start: number): string {
  return start === 0
    ? path
    : `${path}.${String(start).padStart(OFFSET_DIGITS, '0')}${suffixOf(path)}`;
}

/** The inverse of {@link segmentKey}. */
export function parseKey(key: string): { path: string; start: number } {
  const [, path, digits, suffix = ''] = SEGMENT.exec(key) ?? [];
  const start = Number(digits);
  const isSegment = start > 0 && suffix === suffixOf(path) && !(suffix && start >= MAX_OFFSET);
  return isSegment ? { path, start } : { path: key, start: 0 };
}

/** A path for an event file that sorts after all segments of `newest`, a file in the same folder. */
export function eventAlias(path: string, newest: string): string {
  const newestName = posix.basename(newest);
  const [, root = newestName, count = 0] = EVENT_ALIAS.exec(newestName) ?? [];
  const next = String(Number(count) + 1).padStart(6, '0');
  return posix.join(posix.dirname(path), `${root}~${next}~${posix.basename(path)}`);
}

/**
 * The path that an alias stands for. Any other path stands for itself. Only the first release gave logs
 * aliases, such as `train~2.log`.
 */
export function originalOf(path: string): string {
  const kind = kindOf(path);
  if (kind === 'log') return path.replace(/~\d+(\.\w+)$/, '$1');
  const alias = kind === 'events' && EVENT_ALIAS.exec(posix.basename(path));
  return alias ? posix.join(posix.dirname(path), alias[3]) : path;
}

/** Whether a path is normalised and stays below its root. */
export function isPlainPath(path: string): boolean {
  const forbidden = sep === '/' ? /^\.{0,2}$|\0/ : /^[. ]*$|[\0\\:]/;
  return !path.split('/').some((name) => forbidden.test(name));
}

/** The folders that hold a path, from the nearest up to `.`. */
export function foldersAbove(path: string): string[] {
  const folder = posix.dirname(path);
  return folder === '.' || folder === '/' ? ['.'] : [folder, ...foldersAbove(folder)];
}

/** Whether a path is a folder itself, or lies below it. */
export function isWithin(folder: string, path: string): boolean {
  return folder === '.' || (path.startsWith(folder) && (path[folder.length] ?? '/') === '/');
}
