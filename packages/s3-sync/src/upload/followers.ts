import type { LocalFile } from '../local/walk.js';
import type { Pass } from './context.js';

/** The state that a lane keeps for each of its files from one pass to the next. */
export class Followers<Follower> {
  readonly #byPath = new Map<string, Follower>();
  readonly #create: (path: string) => Follower;

  constructor(create: (path: string) => Follower) {
    this.#create = create;
  }

  of({ path }: LocalFile): Follower {
    const follower = this.#byPath.get(path) ?? this.#create(path);
    this.#byPath.set(path, follower);
    return follower;
  }

  /** Forgets the files that are gone, which only a pass over the whole tree can tell. */
  keepOnly(paths: ReadonlySet<string>, { folders }: Pass): void {
    if (!folders.has('.')) return;
    for (const path of this.#byPath.keys()) {
      if (!paths.has(path)) this.#byPath.delete(path);
    }
  }
}
