import { printable } from '@pkg/shared/text';
import { kindOf } from '../layout/names.js';
import type { LocalFile } from '../local/walk.js';
import type { Pass, UploadContext } from './context.js';
import type { Deleter } from './deleter.js';
import { placeEvents, placeLog } from './placement.js';
import { Segments } from './segments.js';
import { SentBytes } from './sent-bytes.js';

/** Follows one event file or log. */
export class Tail {
  readonly #context: UploadContext;
  readonly #deleter: Deleter;
  #segments: Segments | undefined;

  constructor(context: UploadContext, deleter: Deleter) {
    this.#context = context;
    this.#deleter = deleter;
  }

  /** @param localPaths The local files of the same kind. */
  async sync(file: LocalFile, pass: Pass, localPaths: ReadonlySet<string>): Promise<void> {
    const segments = this.#segments;
    if (segments && (await segments.hasOnlyGrown(file, pass.isFinal))) {
      if (!segments.isBehind(file)) return;
      if (await segments.isAsItWasLeft()) return segments.sendRest(file);
    }
    this.#segments = undefined;
    if (await this.#needsUpload(file, pass)) await this.#attach(file, pass, localPaths);
  }

  /**
   * Before the last pass, a new file is not uploaded until it has a record. An empty put that
   * arrived late would overwrite the first segment, and a new segment would not help, since it
   * would have the same key.
   */
  async #needsUpload(file: LocalFile, { isFinal }: Pass): Promise<boolean> {
    const { inventory, unsure } = this.#context;
    const mayBeEmptied =
      kindOf(file.path) === 'log' && (inventory.get(file.path) || unsure.has(file.path));
    if (isFinal || mayBeEmptied) return true;
    return new Segments(this.#context, file.path, new SentBytes(file)).hasContent(file);
  }

  /** Finds the file's place and position from the listing, and sends what is missing there. */
  async #attach(file: LocalFile, pass: Pass, localPaths: ReadonlySet<string>): Promise<void> {
    const { bucket, inventory, tally } = this.#context;
    await this.#deleter.makeWayFor(file.path);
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
      // A log's history matters, so its earlier versions are backed up.
      if (kindOf(path) === 'log') await this.#deleter.prepareToReplace(path, { backsUpOurs: true });
      this.#segments = segments;
      await segments.start(file);
    }
    await segments.sendRest(file);
  }
}
