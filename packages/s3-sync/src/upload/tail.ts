import { printable } from '@pkg/shared/text';
import { kindOf } from '../layout/names.js';
import type { LocalFile } from '../local/walk.js';
import type { Pass, UploadContext } from './context.js';
import type { Keeper } from './keeper.js';
import { placeEvents, placeLog } from './placement.js';
import { Segments } from './segments.js';
import { SentBytes } from './sent-bytes.js';

/** Follows one event file or log. */
export class Tail {
  readonly #context: UploadContext;
  readonly #keeper: Keeper;
  #segments: Segments | undefined;

  constructor(context: UploadContext, keeper: Keeper) {
    this.#context = context;
    this.#keeper = keeper;
  }

  /** @param localPaths The local files of the same kind. */
  async sync(file: LocalFile, pass: Pass, localPaths: ReadonlySet<string>): Promise<void> {
    const segments = this.#segments;
    if (segments && (await segments.hasOnlyGrown(file, pass.isFinal))) {
      if (!segments.isBehind(file)) return;
      if (await segments.isAsItWasLeft()) return segments.sendRest(file);
    }
    this.#segments = undefined;
    if (await this.#isOwed(file, pass)) await this.#attach(file, pass, localPaths);
  }

  /**
   * Until the last pass, nothing new goes up before its first record: a late empty put could not be
   * fenced off by starting a new segment, which would have the same key.
   */
  async #isOwed(file: LocalFile, { isFinal }: Pass): Promise<boolean> {
    const { inventory, unsure } = this.#context;
    const mayBeEmptied =
      kindOf(file.path) === 'log' && (inventory.get(file.path) || unsure.has(file.path));
    if (isFinal || mayBeEmptied) return true;
    return new Segments(this.#context, file.path, new SentBytes(file)).hasContent(file);
  }

  /** Finds the file's place and position from the listing, and sends what is missing there. */
  async #attach(file: LocalFile, pass: Pass, localPaths: ReadonlySet<string>): Promise<void> {
    const { bucket, inventory, tally } = this.#context;
    await this.#keeper.makeWayFor(file.path);
    const { path, digests } = await (kindOf(file.path) === 'events'
      ? placeEvents(this.#context, file, pass, localPaths)
      : placeLog(this.#context, file, pass));
    if (path !== file.path) {
      tally.note(
        `${printable(file.path)} is stored as ${bucket.url(path)}, after what the prefix already held`,
      );
    }
    const segments = new Segments(this.#context, path, new SentBytes(file, digests));
    const stored = inventory.get(path);
    if (stored && digests) {
      await segments.resume(file, stored);
      this.#segments = segments;
    } else {
      // A log is a record, so its earlier versions are kept.
      if (kindOf(path) === 'log') await this.#keeper.prepareToReplace(path, { keepsOurs: true });
      this.#segments = segments;
      await segments.start(file);
    }
    await segments.sendRest(file);
  }
}
