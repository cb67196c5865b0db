import { compare } from '../bucket/compare.js';
import { isObjectChanged } from '../bucket/failures.js';
import type { StoredFile } from '../layout/inventory.js';
import { MAX_RESEND_RATIO, MIN_SEGMENT_BYTES } from '../layout/segment-size.js';
import { fileChanged } from '../local/read.js';
import type { LocalFile } from '../local/walk.js';
import type { Pass, UploadContext } from './context.js';
import type { Deleter } from './deleter.js';
import { listFileAgain } from './listing.js';
import { putFile, type StoredStart } from './put-file.js';
import { Segments } from './segments.js';
import { SentBytes } from './sent-bytes.js';

/**
 * Follows one file that is neither an event file nor a log. It goes up as one object. If it is large
 * and then only grows, the new bytes go up as segments, until the last pass makes it one object again.
 */
export class WholeFile {
  readonly #context: UploadContext;
  readonly #deleter: Deleter;
  #segments: Segments | undefined;
  /** When the file was first seen and its size then, if it has been changing ever since. */
  #busy: { sinceMs: number; size: number } | undefined;

  constructor(context: UploadContext, deleter: Deleter) {
    this.#context = context;
    this.#deleter = deleter;
  }

  /** Whether {@link sync} would have nothing to do. */
  isSynced(file: LocalFile, { isFinal }: Pass): boolean {
    const segments = this.#segments;
    if (!segments?.sent.isSettled(file) || segments.isBehind(file)) return false;
    return this.#context.ours.has(file.path) && !(isFinal && this.#isSegmented(file));
  }

  /** @param quietMs A file that was written more recently than this is taken to be incomplete. */
  async sync(file: LocalFile, pass: Pass, quietMs: number): Promise<void> {
    const { inventory, tally } = this.#context;
    const known = this.#segments;
    const hasOnlyGrown = known !== undefined && (await known.hasOnlyGrown(file, pass.isFinal));
    const isUnchanged = hasOnlyGrown && !known.isBehind(file);
    const isBusy = !isUnchanged && this.#checkBusy(file, quietMs);
    if (isBusy && known?.sent.isRewritten && hasGrownLittle(inventory.get(file.path), file))
      throw fileChanged(file.fullPath);
    const canCarryOn =
      isUnchanged ||
      (hasOnlyGrown && isWorthAppending(inventory.get(file.path)) && (await known.isAsItWasLeft()));
    const segments = canCarryOn ? known : await this.#attach(file, pass);
    if (!segments) {
      // Replacing one object with another is atomic. A backup is needed if segments must be deleted
      // first, or if the new version is still being written and may never be finished.
      const backsUpOurs = this.#isSegmented(file) || (isBusy && !hasOnlyGrown);
      await this.#deleter.prepareToReplace(file.path, { backsUpOurs });
      return this.#upload(file);
    }

    const isSegmented = this.#isSegmented(file);
    if (!pass.isFinal || isSegmented) await segments.sendRest(file);
    if (!pass.isFinal || !(isSegmented || segments.isBehind(file))) return tally.expect(-file.size);
    await this.#upload(file, {
      object: (inventory.get(file.path) as StoredFile).segments[0],
      sent: segments.sent,
    });
  }

  /** @throws `ERR_FILE_CHANGED` for a busy file, unless it has been growing for `quietMs` already. */
  #checkBusy({ fullPath, modifiedMs, size }: LocalFile, quietMs: number): boolean {
    if (Math.abs(Date.now() - modifiedMs) >= quietMs) {
      if (quietMs > 0) this.#busy = undefined;
      return false;
    }
    if (!this.#busy || size < this.#busy.size) this.#busy = { sinceMs: performance.now(), size };
    if (size > this.#busy.size && performance.now() - this.#busy.sinceMs >= quietMs) return true;
    throw fileChanged(fullPath);
  }

  #isSegmented({ path }: LocalFile): boolean {
    return (this.#context.inventory.get(path)?.segments.length ?? 0) > 1;
  }

  /** Finds the position from the listing, if the bucket has the file or enough of its start. */
  async #attach(file: LocalFile, { isListingFresh }: Pass): Promise<Segments | undefined> {
    const { inventory, unsure } = this.#context;
    const isRewritten = this.#segments?.sent.isRewritten;
    this.#segments = undefined;
    await this.#deleter.makeWayFor(file.path);
    if (unsure.has(file.path) || (!isListingFresh && isWorthAppending(inventory.get(file.path)))) {
      await listFileAgain(this.#context, file.path);
    }
    const stored = inventory.get(file.path);
    if (!stored || isRewritten || stored.gaps.length > 0) return undefined;
    if (stored.size !== file.size && !(stored.size < file.size && isWorthAppending(stored)))
      return undefined;
    const digests = await compare(this.#context, stored, file).catch((error) => {
      // Someone else has deleted it since the listing.
      if (!isObjectChanged(error)) throw error;
    });
    return digests ? this.#follow(file, new SentBytes(file, digests)) : undefined;
  }

  async #follow(file: LocalFile, sent: SentBytes): Promise<Segments> {
    const segments = new Segments(this.#context, file.path, sent);
    await segments.resume(file, this.#context.inventory.get(file.path) as StoredFile);
    this.#segments = segments;
    return segments;
  }

  async #upload(file: LocalFile, earlier?: StoredStart): Promise<void> {
    this.#segments = undefined;
    const sent = await putFile(this.#context, file, earlier);
    this.#context.ours.add(file.path);
    await this.#deleter.deleteJoinedSegments(file.path);
    await (await this.#follow(file, sent)).sendRest(file);
  }
}

/**
 * A file that changes in place as it grows, such as a database, has to be sent whole each time.
 * Waiting until it has grown by a fraction of its size keeps the total upload linear in that size.
 */
function hasGrownLittle(stored: StoredFile | undefined, { size }: LocalFile): boolean {
  if (!stored || size < stored.size) return false;
  return MAX_RESEND_RATIO * (size - stored.size) < stored.size;
}

/** A small file is simply sent whole again, as a small segment would be. */
function isWorthAppending(stored: StoredFile | undefined): boolean {
  return (stored?.size ?? 0) >= MIN_SEGMENT_BYTES;
}
