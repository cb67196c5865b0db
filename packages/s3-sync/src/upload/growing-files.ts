import { posix } from 'node:path';
import { codeOf } from '@pkg/shared/errors';
import { forEach } from '../local/concurrency.js';
import { type LocalFile, walk } from '../local/walk.js';
import { Problems } from '../report/problems.js';
import type { Pass, UploadContext } from './context.js';
import type { Deleter } from './deleter.js';
import { Followers } from './followers.js';
import { findLateWrites } from './listing.js';
import { Tail } from './tail.js';

const QUEUES_AT_ONCE = 16;

/** Mirrors a tree's event files, or its logs. */
export class GrowingFiles {
  readonly #context: UploadContext;
  readonly #kind: 'events' | 'log';
  readonly #tails: Followers<Tail>;

  constructor(context: UploadContext, deleter: Deleter, kind: 'events' | 'log') {
    this.#context = context;
    this.#kind = kind;
    this.#tails = new Followers(() => new Tail(context, deleter));
  }

  async pass(pass: Pass): Promise<Problems> {
    if (pass.isFinal) await findLateWrites(this.#context, this.#kind);
    const problems = new Problems();
    const files = await walk(this.#context, this.#kind, pass.folders, problems, this.#context.warn);
    const paths = new Set(files.map(({ path }) => path));
    this.#tails.keepOnly(paths, pass);
    await forEach(this.#queues(files), QUEUES_AT_ONCE, async (queue) => {
      for (const file of queue) {
        await problems.guard(file.path, () => this.#tails.of(file).sync(file, pass, paths));
        if (codeOf(problems.byPath.get(file.path))?.startsWith('ERR_S3_')) break;
      }
    });
    return problems;
  }

  /** A run's event files go up strictly in order, because TensorBoard never goes back to one. */
  #queues(files: LocalFile[]): LocalFile[][] {
    const queues = new Map<string, LocalFile[]>();
    for (const file of files) {
      const name = this.#kind === 'events' ? posix.dirname(file.path) : file.path;
      if (!queues.get(name)?.push(file)) queues.set(name, [file]);
    }
    return [...queues.values()];
  }
}
