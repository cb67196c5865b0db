import { hostname } from 'node:os';

/** Ends the names of this process's files. Its threads all agree on it; no other process does. */
const OWNER = `.${hostname().replace(/[^\w.-]/g, '_')}.${process.pid}.${Math.round(performance.timeOrigin)}`;
const PREFIX = 'events.out.tfevents.';

/** Whether this process made the file. */
export function isOwnFileName(name: string): boolean {
  return name.endsWith(OWNER);
}

/**
 * A name that sorts after `last`, whatever the clock says: TensorBoard's Python loader never reads
 * a file that sorts before one that it has seen.
 */
export function fileNameAfter(last = ''): string {
  const lastSeconds = Number(/^events\.out\.tfevents\.(\d{10})/.exec(last)?.[1] ?? 0);
  const seconds = String(Math.max(Math.floor(Date.now() / 1000), lastSeconds + 1)).padStart(
    10,
    '0',
  );
  const usual = `${PREFIX}${seconds}${OWNER}`;
  if (usual > last) return usual;
  // An unusual name is outdone by a prefix: its first character, then the last one in ASCII.
  const [prefix] = /^.~*/su.exec(last) as RegExpExecArray;
  return last.slice(prefix.length) < '~' ? `${prefix}~${usual}` : `${last}~${usual}`;
}
