// A resumed run logs some steps again, and TensorBoard then hides their earlier points. A purge
// comes later in the run than the points it hides, so a run is read twice: once for its purges, and
// once for its events.
import { type Event, SessionLog } from '../../generated/events.js';
import { FIXED_TAGS } from '../protocol/tags.js';
import { decodeFile } from './decode-file.js';
import { fromInt64 } from './tensors.js';

/** A record's place in its run: the index of its file, and its offset there. */
export interface Position {
  file: number;
  offset: number;
}

/** Hides the points before its position, from its step on. */
interface Purge extends Position {
  step: number;
}

/** Stands for every tag. */
const ALL = Symbol('all');
/** The status START, as it is encoded. */
const START_STATUS = Buffer.of(0x08, SessionLog.Status.START);
const SESSION_LOG_KEY = (7 << 3) | 2;

/**
 * What hides points in one run:
 * - A `SessionLog.START` other than the run's first, which `purgeStep` writes, purges every tag.
 * - A later file purges each of its tags from the lowest step that it logs.
 */
export class Purges {
  /** For each tag, in order of both position and step: a purge that a later one covers is dropped. */
  readonly #byTag = new Map<string | typeof ALL, Purge[]>();
  #hasStarted = false;

  static async find(files: string[]): Promise<Purges> {
    const purges = new Purges();
    for (const [file, path] of files.entries()) {
      const visit = (event: Event, offset: number): void => purges.#note(event, file, offset);
      try {
        for await (const _ of decodeFile(path, visit, file === 0 ? mayHoldStart : undefined));
      } catch {
        // The second pass meets the same damage, and reports it.
      }
    }
    return purges;
  }

  /** Whether a point is hidden. Points must be asked about in the order written. */
  hides(tag: string, step: number, position: Position): boolean {
    if (this.#byTag.size === 0) return false;
    return step >= Math.min(this.#limit(ALL, position), this.#limit(tag, position));
  }

  #note(event: Event, file: number, offset: number): void {
    const step = fromInt64(event.step);
    if (event.sessionLog?.status === SessionLog.Status.START) {
      if (this.#hasStarted) {
        this.#add(ALL, { file, offset, step });
        // A resumed run has not ended, so purge its earlier outcome, which is logged at step 0.
        this.#add(FIXED_TAGS.outcome, { file, offset, step: 0 });
      }
      this.#hasStarted = true;
    }
    if (file === 0) return;
    if (event.graphDef) this.#add(FIXED_TAGS.graph, { file, offset: 0, step });
    for (const { tag } of event.summary?.value ?? [])
      this.#add(tag ?? '', { file, offset: 0, step });
  }

  #add(tag: string | typeof ALL, purge: Purge): void {
    const purges = this.#byTag.get(tag) ?? [];
    if (purges.length === 0) this.#byTag.set(tag, purges);
    while (purges.length > 0 && purges[purges.length - 1].step >= purge.step) purges.pop();
    if (purges.length === 0 || isBefore(purges[purges.length - 1], purge)) purges.push(purge);
  }

  /** The lowest step from which anything after the position purges the tag. */
  #limit(tag: string | typeof ALL, position: Position): number {
    const purges = this.#byTag.get(tag);
    while (purges?.[0] && !isBefore(position, purges[0])) purges.shift();
    return purges?.[0]?.step ?? Number.POSITIVE_INFINITY;
  }
}

function isBefore(a: Position, b: Position): boolean {
  return a.file === b.file ? a.offset < b.offset : a.file < b.file;
}

/** Looks for a session log's key, a length of one or two bytes, and the status START. */
function mayHoldStart(chunk: Buffer): boolean {
  for (let at = chunk.indexOf(START_STATUS); at >= 0; at = chunk.indexOf(START_STATUS, at + 1)) {
    if (chunk[at - 2] === SESSION_LOG_KEY || chunk[at - 3] === SESSION_LOG_KEY) return true;
  }
  return false;
}
