import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import { readRecordBatches } from '@pkg/shared/event-files';
import { isObjectChanged } from '../bucket/failures.js';
import { putSegment } from '../bucket/put-segment.js';
import { Inventory, type StoredFile } from '../layout/inventory.js';
import { type Kind, kindOf, segmentKey } from '../layout/names.js';
import { bareEtag, type Range } from '../layout/parts.js';
import { isFull, MAX_SEGMENT_BYTES } from '../layout/segment-size.js';
import { md5Of, readRange } from '../local/read.js';
import { type LocalFile, sourceOf } from '../local/walk.js';
import type { UploadContext } from './context.js';
import { changing } from './listing.js';
import type { SentBytes } from './sent-bytes.js';

/** The segment that holds the end of what was sent. */
interface OpenSegment extends Range {
  /**
   * - `stored`: it may be put again with more bytes.
   * - `unsure`: a put failed, so the same bytes must go again before anything else.
   * - `sealed`: it is never put again. An abandoned put of it may yet land, and would shrink a
   *   longer object; or it went up as a whole file.
   */
  state: 'stored' | 'unsure' | 'sealed';
}

/** Sends one growing file to one stored path, as rolling segments. */
export class Segments {
  readonly sent: SentBytes;
  readonly #context: UploadContext;
  readonly #path: string;
  readonly #kind: Kind;
  /** Undefined while the upload position is unknown, or the bucket has more than the local file. */
  #open: OpenSegment | undefined;
  #syncedStamp: string | undefined;
  #cutsAtRecords: boolean;

  constructor(context: UploadContext, storedPath: string, sent: SentBytes) {
    this.sent = sent;
    this.#context = context;
    this.#path = storedPath;
    this.#kind = kindOf(storedPath);
    this.#cutsAtRecords = this.#kind === 'events';
  }

  /** Sends the first segment, over any that the path has. */
  async start(file: LocalFile): Promise<void> {
    const end = await this.#cut(file, 0, MAX_SEGMENT_BYTES);
    await this.#put(file, { start: 0, end }, 'stored', true);
  }

  /** Finds the upload position in a stored file that matches the local one, and fills its gaps. */
  async resume(file: LocalFile, stored: StoredFile): Promise<void> {
    for (const gap of stored.gaps.filter(({ end }) => end <= file.size)) {
      await this.#put(file, gap);
      this.#open = undefined;
    }
    // Another tool may have stored part of a record, which the next segment could not carry on.
    const { start } = stored.last;
    const end = stored.size > file.size ? 0 : await this.#cut(file, start, stored.size);
    if (end > stored.size) {
      await this.#put(file, { start, end });
    } else if (end === stored.size) {
      const isSealed =
        stored.last !== stored.segments.at(-1) || (this.#kind === 'whole' && start === 0);
      this.#open = { start, end, state: isSealed ? 'sealed' : 'stored' };
      this.#context.ours.add(this.#path);
    }
  }

  /** Whether the local file still starts with everything that was sent. */
  async hasOnlyGrown(file: LocalFile, isFinal: boolean): Promise<boolean> {
    if (!this.#open) return file.stamp === this.#syncedStamp;
    return this.#context.ours.has(this.#path) && this.sent.isIntact(file, isFinal);
  }

  /** Whether a file that has only grown has bytes to send. */
  isBehind({ stamp, size }: LocalFile): boolean {
    if (stamp === this.#syncedStamp) return false;
    return !this.#open || this.#open.state === 'unsure' || this.#open.end < size;
  }

  /**
   * Whether the stored file is unchanged. If someone else has pushed it since, continuing would
   * duplicate records.
   */
  async isAsItWasLeft(): Promise<boolean> {
    const { bucket, inventory } = this.#context;
    const { start, end, state } = this.#open as OpenSegment;
    const etag = inventory.get(this.#path)?.segmentAt(start)?.etag;
    const after = start > 0 ? segmentKey(this.#path, start - 1) : undefined;
    const stored = new Inventory(await bucket.list({ startsWith: this.#path, after })).get(
      this.#path,
    );
    for (const segment of stored?.segments ?? []) inventory.record(segment);
    if (state === 'unsure') return (stored?.size ?? 0) <= end;
    if (state === 'stored' && stored?.segments.length !== 1) return false;
    return stored?.size === end && bareEtag(stored.segmentAt(start)?.etag) === bareEtag(etag);
  }

  /** Sends what the file has past the position. */
  async sendRest(file: LocalFile): Promise<void> {
    if (this.#open?.state === 'unsure') await this.#put(file, this.#open, 'sealed');
    while (this.#open && this.#open.end < file.size) {
      const open = this.#open;
      const start =
        open.state === 'sealed' || isFull(this.#kind, open, file.size) ? open.end : open.start;
      const end = await this.#cut(file, open.end, start + MAX_SEGMENT_BYTES);
      if (end === open.end) break;
      await this.#put(file, { start, end });
    }
    this.#syncedStamp = file.stamp;
  }

  /** Whether the file has a byte to send, or for an event file a whole record. */
  async hasContent(file: LocalFile): Promise<boolean> {
    return (await this.#cut(file, 0, 1)) > 0;
  }

  /**
   * The first offset at or after `goal` where a segment may end, or else the last one in the file.
   */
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
  async #put(
    file: LocalFile,
    { start, end }: Range,
    state: OpenSegment['state'] = 'stored',
    isReplacement = false,
  ): Promise<void> {
    const { bucket, buffers, inventory, ours, tally, unsure } = this.#context;
    const etag = inventory.get(this.#path)?.segmentAt(start)?.etag;
    const mayShrink = isReplacement && etag !== undefined;
    tally.expect(end - start);
    await buffers.use(end - start, async (bytes) => {
      await readRange(file.fullPath, start, bytes);
      const body = { bytes, md5: md5Of(bytes) };
      const open: OpenSegment = { start, end, state: 'unsure' };
      this.#open = open;
      this.#syncedStamp = undefined;
      this.sent.add({ start, end, md5: body.md5 });
      ours.add(this.#path);
      const source = this.#kind === 'log' ? sourceOf(file) : undefined;
      const put = putSegment(bucket, segmentKey(this.#path, start), body, etag, {
        mayShrink,
        source,
      });
      const { object, wasRetried } = await changing(this.#context, this.#path, put).catch(
        (error) => {
          if (isObjectChanged(error)) ours.delete(this.#path);
          if (isObjectChanged(error) || mayShrink) this.#open = undefined;
          throw error;
        },
      );
      inventory.record(object);
      unsure.delete(this.#path);
      open.state = wasRetried ? 'sealed' : state;
    });
    tally.moved(file.path, end - start);
  }
}
