import { posix } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import type { Body } from '../bucket/bucket.js';
import { agree } from '../bucket/compare.js';
import { isObjectChanged } from '../bucket/failures.js';
import { putInParts } from '../bucket/multipart.js';
import { foldersAbove, parseKey } from '../layout/names.js';
import { PART_BYTES, type Range } from '../layout/parts.js';
import { forEach } from '../local/concurrency.js';
import { fileChanged, md5Of, readRange } from '../local/read.js';
import { type LocalFile, lookAgain, walk } from '../local/walk.js';
import { Problems } from '../report/problems.js';
import type { UploadContext } from './context.js';
import type { Keeper } from './keeper.js';

const FILES_AT_ONCE = 32;

/** How one pass treats the files. */
export interface WholePass {
  /** A file that was written more recently than this is taken to be incomplete, and waits. */
  quietMs: number;
  /** Syncs the growing files, which a `last` file waits for too, and gives the paths that failed. */
  syncGrowing: () => Promise<string[]>;
}

/** Mirrors the files of a tree that go up whole. */
export class WholeFiles {
  readonly #context: UploadContext;
  readonly #keeper: Keeper;
  readonly #last: readonly string[];
  readonly #syncedStamps = new Map<string, string>();

  constructor(context: UploadContext, keeper: Keeper, last: readonly string[]) {
    this.#context = context;
    this.#keeper = keeper;
    this.#last = last;
  }

  async pass({ quietMs, syncGrowing }: WholePass): Promise<Problems> {
    const { ours, warn, tally } = this.#context;
    const problems = new Problems();
    const files = await walk(this.#context, 'whole', problems, warn);
    const changed = files.filter(
      ({ path, stamp }) => this.#syncedStamps.get(path) !== stamp || !ours.has(path),
    );
    tally.expect(changed.reduce((sum, { size }) => sum + size, 0));
    const send = (file: LocalFile): Promise<void> =>
      problems.guard(file.path, async () => this.#sync(lookAgain(file), quietMs));

    const [ordinary, ...lastByDepth] = this.#stages(changed);
    await forEach(ordinary, FILES_AT_ONCE, send);
    const failedGrowing = lastByDepth.length > 0 ? await syncGrowing() : [];
    for (const stage of lastByDepth) {
      const incomplete = new Set(
        [...problems.byPath.keys(), ...failedGrowing].flatMap(foldersAbove),
      );
      const ready = stage.filter(({ path }) => !incomplete.has(posix.dirname(path)));
      await forEach(ready, FILES_AT_ONCE, send);
    }
    return problems;
  }

  /** The ordinary files, then the `last` ones from the deepest folders up. */
  #stages(files: LocalFile[]): LocalFile[][] {
    const ordinary: LocalFile[] = [];
    const byDepth: LocalFile[][] = [];
    for (const file of files) {
      const depth = foldersAbove(file.path).length;
      if (!this.#last.includes(posix.basename(file.path))) ordinary.push(file);
      else if (!byDepth[depth]?.push(file)) byDepth[depth] = [file];
    }
    return [ordinary, ...byDepth.filter(Boolean).reverse()];
  }

  async #sync(file: LocalFile, quietMs: number): Promise<void> {
    if (Math.abs(Date.now() - file.modifiedMs) < quietMs) throw fileChanged(file.fullPath);
    const { ours, tally } = this.#context;
    if (!ours.has(file.path) && (await this.#isStored(file))) {
      tally.expect(-file.size);
    } else {
      await this.#upload(file);
    }
    ours.add(file.path);
    this.#syncedStamps.set(file.path, file.stamp);
  }

  async #isStored(file: LocalFile): Promise<boolean> {
    const { inventory, bucket } = this.#context;
    const { path, start } = parseKey(file.path);
    const object = inventory.get(path)?.segmentAt(start);
    if (!object) return false;
    const segments = [{ ...object, start: 0, end: object.size }];
    // A downloaded copy of a segment may be behind the segment itself.
    const fits = start > 0 ? object.size >= file.size : object.size === file.size;
    const isSame =
      fits &&
      (await agree(this.#context, { segments }, file).catch((error) => {
        // Someone else has deleted it since the listing.
        if (!isObjectChanged(error)) throw error;
      }));
    if (isSame) return true;
    if (start === 0) return false;
    const message = `${printable(file.fullPath)} differs from the segment ${bucket.url(file.path)}, which is left as it is`;
    throw new SidelogError('ERR_CONFLICT', message);
  }

  async #upload(file: LocalFile): Promise<void> {
    const { bucket, buffers, inventory, tally } = this.#context;
    const withPart = <T>({ start, end }: Range, send: (body: Body) => Promise<T>): Promise<T> =>
      buffers.use(end - start, async (bytes) => {
        await readRange(file.fullPath, start, bytes);
        if (lookAgain(file).stamp !== file.stamp) throw fileChanged(file.fullPath);
        const result = await send({ bytes, md5: md5Of(bytes) });
        tally.moved(file.path, bytes.length);
        return result;
      });

    await this.#keeper.keep(file.path);
    const object = await (file.size > PART_BYTES
      ? putInParts(bucket, file.path, file.size, withPart)
      : withPart({ start: 0, end: file.size }, (body) => bucket.put(file.path, body)));
    inventory.record(object);
  }
}
