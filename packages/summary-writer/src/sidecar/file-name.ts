import { OWN_SUFFIX } from '@pkg/shared/event-files';

const PREFIX = 'events.out.tfevents.';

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
  const usual = `${PREFIX}${seconds}${OWN_SUFFIX}`;
  if (usual > last) return usual;
  // To sort after an unusual name, start with its first character and add `~`, the last printable
  // one in ASCII.
  const [prefix] = /^.~*/su.exec(last) as RegExpExecArray;
  return last.slice(prefix.length) < '~' ? `${prefix}~${usual}` : `${last}~${usual}`;
}
