import { posix } from 'node:path';
import { foldersAbove, parseKey } from '../layout/names.js';
import { forEach } from '../local/concurrency.js';
import { type LocalFile, lookAgain, walk } from '../local/walk.js';
import { Problems } from '../report/problems.js';
import type { Pass, UploadContext } from './context.js';
import type { Deleter } from './deleter.js';
import { Followers } from './followers.js';
import { findLateWrites } from './listing.js';
import { SegmentCopy } from './segment-copy.js';
import { WholeFile } from './whole-file.js';

const FILES_AT_ONCE = 32;

/** How one pass treats the files. */
export interface WholePass extends Pass {
  /** A file that was written more recently than this is taken to be incomplete, and waits. */
  quietMs: number;
  /** Syncs the growing files, which a `last` file waits for too, and gives the paths that failed. */
  syncGrowing: () => Promise<string[]>;
}

/** Mirrors the files of a tree that are neither event files nor logs. */
export class WholeFiles {
  readonly #context: UploadContext;
  readonly #last: readonly string[];
  readonly #followers: Followers<WholeFile | SegmentCopy>;

  constructor(context: UploadContext, deleter: Deleter, last: readonly string[]) {
    this.#context = context;
    this.#last = last;
    this.#followers = new Followers((path) =>
      parseKey(path).start > 0 ? new SegmentCopy(context) : new WholeFile(context, deleter),
    );
  }

  async pass({ quietMs, syncGrowing, ...pass }: WholePass): Promise<Problems> {
    const { warn, tally } = this.#context;
    if (pass.isFinal) await findLateWrites(this.#context, 'whole');
    const problems = new Problems();
    const files = await walk(this.#context, 'whole', pass.folders, problems, warn);
    this.#followers.keepOnly(new Set(files.map(({ path }) => path)), pass);
    const changed = files.filter((file) => !this.#followers.of(file).isSynced(file, pass));
    tally.expect(changed.reduce((sum, { size }) => sum + size, 0));
    const send = (file: LocalFile): Promise<void> =>
      problems.guard(file.path, async () =>
        this.#followers.of(file).sync(lookAgain(file), pass, quietMs),
      );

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
}
