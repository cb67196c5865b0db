import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import { readRecordBatches } from '@pkg/shared/event-files';
import { printable } from '@pkg/shared/text';
import { isObjectChanged } from '../bucket/failures.js';
import { putSegment } from '../bucket/put-segment.js';
import { Inventory } from '../layout/inventory.js';
import { kindOf, segmentKey } from '../layout/names.js';
import { MIB, type Range } from '../layout/parts.js';
import { md5Of, md5OfRange, readRange } from '../local/read.js';
import type { LocalFile } from '../local/walk.js';
import type { UploadContext } from './context.js';
import { place, type Surroundings } from './placement.js';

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
  #cutsAtRecords = false;

  constructor(context: UploadContext) {
    this.#context = context;
  }

  /** @param isFinal No later sync will follow, so even an empty file goes up. */
  async sync(file: LocalFile, around: Surroundings, isFinal: boolean): Promise<void> {
    if (file.stamp === this.#syncedStamp) return;
    const canCarryOn = (await this.#hasOnlyGrown(file)) && (await this.#isAsItWasLeft());
    if (!canCarryOn) {
      this.#open = undefined;
      this.#cutsAtRecords = kindOf(file.path) === 'events';
      // Nothing goes up before the first record: a late empty put could not be fenced off by
      // starting a new segment, which would have the same key.
      if (!isFinal && (await this.#cut(file, 0, 1)) === 0) return;
      await this.#attach(file, around);
    }
    if (this.#open?.state === 'unsure') await this.#advance(file, this.#open, 'sealed');
    while (this.#open && this.#open.end < file.size) {
      const start = isFull(this.#open, file.size) ? this.#open.end : this.#open.start;
      const end = await this.#cut(file, this.#open.end, start + MAX_SEGMENT_BYTES);
      if (end === this.#open.end) break;
      await this.#advance(file, { start, end });
    }
    if (this.#open) this.#context.ours.add(this.#storedPath);
    this.#syncedStamp = file.stamp;
  }

  async #hasOnlyGrown({ fullPath, size }: LocalFile): Promise<boolean> {
    const open = this.#open;
    if (!open || size < open.end) return false;
    return open.md5.equals(await md5OfRange(fullPath, open));
  }

  /** Someone else may have pushed the same file meanwhile. Carrying on would then double records. */
  async #isAsItWasLeft(): Promise<boolean> {
    const { start, end, state } = this.#open as OpenSegment;
    const after = start > 0 ? segmentKey(this.#storedPath, start - 1) : undefined;
    const objects = await this.#context.bucket.list({ startsWith: this.#storedPath, after });
    const stored = new Inventory(objects).get(this.#storedPath);
    for (const segment of stored?.segments ?? []) this.#context.inventory.record(segment);
    const storedEnd = stored?.size ?? 0;
    if (state === 'stored' && stored?.segments.length !== 1) return false;
    return state === 'unsure' ? storedEnd <= end : storedEnd === end;
  }

  /** Finds the position from the listing. No segment is open while the bucket is ahead. */
  async #attach(file: LocalFile, around: Surroundings): Promise<void> {
    const { bucket, inventory, tally } = this.#context;
    this.#storedPath = await place(this.#context, file, around);
    if (this.#storedPath !== file.path) {
      const url = bucket.url(this.#storedPath);
      tally.note(`${printable(file.path)} is stored as ${url}, after what the prefix already held`);
    }
    const stored = inventory.get(this.#storedPath);
    if (!stored) {
      return this.#advance(file, { start: 0, end: await this.#cut(file, 0, MAX_SEGMENT_BYTES) });
    }
    for (const gap of stored.gaps.filter(({ end }) => end <= file.size)) {
      await this.#advance(file, gap).finally(() => {
        this.#open = undefined;
      });
    }
    // Another tool may have stored part of a record, which the next segment could not carry on.
    const { start } = stored.last;
    const end = stored.size > file.size ? 0 : await this.#cut(file, start, stored.size);
    if (end > stored.size) {
      await this.#advance(file, { start, end });
    } else if (end === stored.size) {
      const md5 = await md5OfRange(file.fullPath, { start, end });
      const isFollowed = stored.last !== stored.segments.at(-1);
      this.#open = { start, end, md5, state: isFollowed ? 'sealed' : 'stored' };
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
      const key = segmentKey(this.#storedPath, start);
      const etag = inventory.get(this.#storedPath)?.segmentAt(start)?.etag;
      const body = { bytes, md5: open.md5 };
      const { object, wasRetried } = await putSegment(bucket, key, body, etag).catch((error) => {
        if (isObjectChanged(error)) this.#open = undefined;
        throw error;
      });
      inventory.record(object);
      open.state = wasRetried ? 'sealed' : state;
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
