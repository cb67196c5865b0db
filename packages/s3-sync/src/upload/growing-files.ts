import { posix } from 'node:path';
import { codeOf } from '@pkg/shared/errors';
import { forEach } from '../local/concurrency.js';
import { type LocalFile, walk } from '../local/walk.js';
import { Problems } from '../report/problems.js';
import type { UploadContext } from './context.js';
import { Tail } from './tail.js';

const QUEUES_AT_ONCE = 16;

/** Mirrors a tree's event files, or its logs. */
export class GrowingFiles {
  readonly #context: UploadContext;
  readonly #kind: 'events' | 'log';
  readonly #tails = new Map<string, Tail>();
  #passes = 0;

  constructor(context: UploadContext, kind: 'events' | 'log') {
    this.#context = context;
    this.#kind = kind;
  }

  async pass(isFinal: boolean): Promise<Problems> {
    const problems = new Problems();
    const files = await walk(this.#context, this.#kind, problems, this.#context.warn);
    const paths = new Set(files.map(({ path }) => path));
    for (const path of this.#tails.keys()) {
      if (!paths.has(path)) this.#tails.delete(path);
    }
    const around = { localPaths: paths, isListingFresh: this.#passes++ === 0 };
    await forEach(this.#queues(files), QUEUES_AT_ONCE, async (queue) => {
      for (const file of queue) {
        await problems.guard(file.path, () => this.#tailOf(file).sync(file, around, isFinal));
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

  #tailOf({ path }: LocalFile): Tail {
    const tail = this.#tails.get(path) ?? new Tail(this.#context);
    this.#tails.set(path, tail);
    return tail;
  }
}
