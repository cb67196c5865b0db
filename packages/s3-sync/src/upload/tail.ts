import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import { readRecordBatches } from '@pkg/shared/event-files';
import { printable } from '@pkg/shared/text';
import { kindOf, segmentKey } from '../layout/names.js';
import { MIB, type Range } from '../layout/parts.js';
import { md5Of, md5OfRange, readRange } from '../local/read.js';
import type { LocalFile } from '../local/walk.js';
import type { UploadContext } from './context.js';
import { place } from './placement.js';

const MIN_SEGMENT_BYTES = MIB;
const MAX_SEGMENT_BYTES = 32 * MIB;
/** A segment is not put again for the sake of less than one part in this many. */
const MAX_RESEND_RATIO = 6;

/** The segment that holds the end of what was sent. */
interface OpenSegment extends Range {
  md5: Buffer;
  /**
   * - `stored`: it may be put again with more bytes.
   * - `unsure`: a put failed, so the same bytes must go again before anything else.
   * - `sealed`: an abandoned put of these bytes may yet land, and would shrink a longer object.
   */
  state: 'stored' | 'unsure' | 'sealed';
}

/** Follows one growing file, and sends it as rolling segments. */
export class Tail {
  readonly #context: UploadContext;
  #storedPath = '';
  #open: OpenSegment | undefined;
  #syncedStamp: string | undefined;
  #cutsAtRecords: boolean;

  constructor(context: UploadContext, path: string) {
    this.#context = context;
    this.#cutsAtRecords = kindOf(path) === 'events';
  }

  /** @param isFinal No later sync will follow, so even an empty file goes up. */
  async sync(file: LocalFile, localPaths: ReadonlySet<string>, isFinal: boolean): Promise<void> {
    if (file.stamp === this.#syncedStamp) return;
    if (!(await this.#hasOnlyGrown(file))) await this.#attach(file, localPaths, isFinal);
    if (this.#open?.state === 'unsure') await this.#advance(file, this.#open, 'sealed');
    while (this.#open && this.#open.end < file.size) {
      const start = isFull(this.#open, file.size) ? this.#open.end : this.#open.start;
      const end = await this.#cut(file, this.#open.end, start + MAX_SEGMENT_BYTES);
      if (end === this.#open.end) break;
      await this.#advance(file, { start, end });
    }
    if (this.#context.inventory.get(this.#storedPath)) this.#syncedStamp = file.stamp;
  }

  async #hasOnlyGrown({ fullPath, size }: LocalFile): Promise<boolean> {
    const open = this.#open;
    if (!open || size < open.end) return false;
    return open.md5.equals(await md5OfRange(fullPath, open));
  }

  /** Finds the position from the listing. No segment is open while the bucket is ahead. */
  async #attach(file: LocalFile, localPaths: ReadonlySet<string>, isFinal: boolean): Promise<void> {
    const { bucket, inventory, tally } = this.#context;
    const detach = (): void => {
      this.#open = undefined;
    };
    detach();
    this.#storedPath = await place(this.#context, file, localPaths);
    if (this.#storedPath !== file.path) {
      tally.note(
        `${printable(file.path)} is stored as ${bucket.url(this.#storedPath)}, after what the prefix already held`,
      );
    }
    const stored = inventory.get(this.#storedPath);
    if (!stored) {
      // Nothing goes up before the first record: a late empty put could not be fenced off by
      // starting a new segment, which would have the same key.
      const end = await this.#cut(file, 0, MAX_SEGMENT_BYTES);
      if (end > 0 || isFinal) await this.#advance(file, { start: 0, end });
      return;
    }
    for (const { end: start, nextStart: end } of stored.breaks) {
      if (start < end && end <= file.size)
        await this.#advance(file, { start, end }).finally(detach);
    }
    // Another tool may have stored part of a record, which the next segment could not carry on.
    const { start } = stored.last;
    const end = stored.size > file.size ? 0 : await this.#cut(file, start, stored.size);
    if (end > stored.size) {
      await this.#advance(file, { start, end });
    } else if (end === stored.size) {
      const md5 = await md5OfRange(file.fullPath, { start, end });
      this.#open = { start, end, md5, state: 'stored' };
    }
  }

  /** The first place to cut at or after `goal`, or else the last one that the file has. */
  async #cut({ fullPath, size }: LocalFile, from: number, goal: number): Promise<number> {
    const wanted = Math.min(goal, size);
    if (!this.#cutsAtRecords || wanted <= from) return wanted;
    let end = from;
    try {
      for await (const { offset, ends } of readRecordBatches(fullPath, from)) {
        end = offset + (ends.find((next) => offset + next >= wanted) ?? ends[ends.length - 1]);
        if (end >= wanted) break;
      }
      return end;
    } catch (error) {
      if (codeOf(error) !== 'ERR_CORRUPT_RECORD') throw error;
      const message = `${messageOf(error)}. The rest of the file is mirrored as it is`;
      this.#context.warn(new SidelogError('ERR_CORRUPT_RECORD', message));
      this.#cutsAtRecords = false;
      return wanted;
    }
  }

  /** Puts a range and makes it the open segment. */
  async #advance(
    file: LocalFile,
    { start, end }: Range,
    state: OpenSegment['state'] = 'stored',
  ): Promise<void> {
    const { bucket, buffers, inventory, tally } = this.#context;
    tally.expect(end - start);
    await buffers.use(end - start, async (bytes) => {
      await readRange(file.fullPath, start, bytes);
      const open: OpenSegment = { start, end, md5: md5Of(bytes), state: 'unsure' };
      this.#open = open;
      let outcome = state;
      const key = segmentKey(this.#storedPath, start);
      const object = await bucket.put(key, { bytes, md5: open.md5 }, () => {
        outcome = 'sealed';
      });
      inventory.record(object);
      open.state = outcome;
    });
    tally.moved(file.path, end - start);
  }
}

/** Whether the bytes up to `size` should start a new segment rather than lengthen this one. */
function isFull({ start, end, state }: OpenSegment, size: number): boolean {
  const held = end - start;
  if (state === 'sealed' || held >= MAX_SEGMENT_BYTES) return true;
  return held >= MIN_SEGMENT_BYTES && held >= MAX_RESEND_RATIO * (size - end);
}
