import { posix } from 'node:path';
import { foldersAbove, kindOf, LEASE_NAME, parseKey, REPLACED_FOLDER } from './names.js';
import type { Range } from './parts.js';

/** An object in the bucket. */
export interface StoredObject {
  /** The key below the prefix. */
  key: string;
  size: number;
  etag: string | undefined;
  /** When it was written, by this machine's clock. */
  modifiedMs: number;
}

/** An object, and the bytes of its file that it holds. */
export interface Segment extends StoredObject, Range {}

/** A file in the bucket. One that went up whole has a single segment. */
export class StoredFile {
  readonly path: string;
  /** In order, and never empty. */
  readonly segments: Segment[] = [];

  constructor(path: string) {
    this.path = path;
  }

  /** The segment that holds the end of the file. */
  get last(): Segment {
    return this.segments.reduce((a, b) => (b.end >= a.end ? b : a));
  }

  get size(): number {
    return this.last.end;
  }

  /** The bytes before the end that no segment holds. */
  get gaps(): Range[] {
    const gaps: Range[] = [];
    let covered = 0;
    for (const { start, end } of this.segments) {
      if (start > covered) gaps.push({ start: covered, end: start });
      covered = Math.max(covered, end);
    }
    return gaps;
  }

  segmentAt(start: number): Segment | undefined {
    return this.segments.findLast((segment) => segment.start === start);
  }
}

/** The files under a prefix: its listing, with segments folded into their files. */
export class Inventory {
  readonly #files = new Map<string, StoredFile>();
  readonly #filesBelow = new Map<string, Set<StoredFile>>();
  readonly #eventFilesByFolder = new Map<string, Set<StoredFile>>();

  constructor(objects: StoredObject[]) {
    for (const object of objects) {
      // Consoles make a key that ends in a slash to stand for a folder.
      const isFolder = object.key === '' || object.key.endsWith('/');
      const isHidden =
        object.key.startsWith(`${REPLACED_FOLDER}/`) || posix.basename(object.key) === LEASE_NAME;
      if (!isFolder && !isHidden) this.record(object);
    }
  }

  get files(): StoredFile[] {
    return [...this.#files.values()];
  }

  get(path: string): StoredFile | undefined {
    return this.#files.get(path);
  }

  /** The files in a folder, to any depth. */
  filesBelow(folder: string): StoredFile[] {
    return [...(this.#filesBelow.get(folder) ?? [])];
  }

  /** The event files of the run that `path` belongs to. */
  eventFilesBeside(path: string): StoredFile[] {
    return [...(this.#eventFilesByFolder.get(posix.dirname(path)) ?? [])];
  }

  /** Records a new or rewritten object. */
  record(object: StoredObject): void {
    const { path, start } = parseKey(object.key);
    const { segments } = this.#files.get(path) ?? this.#add(path);
    const index = segments.findLastIndex((segment) => segment.start < start) + 1;
    const replaced = segments[index]?.start === start ? 1 : 0;
    segments.splice(index, replaced, { ...object, start, end: start + object.size });
  }

  /** Removes a file that is gone, or whose objects are about to be recorded again. */
  forget(file: StoredFile): void {
    this.#files.delete(file.path);
    for (const files of this.#setsOf(file.path)) files.delete(file);
  }

  /** Removes one object that is gone. */
  forgetObject(key: string): void {
    const file = this.#files.get(parseKey(key).path);
    const index = file?.segments.findLastIndex((segment) => segment.key === key) ?? -1;
    if (index >= 0) file?.segments.splice(index, 1);
    if (file?.segments.length === 0) this.forget(file);
  }

  #add(path: string): StoredFile {
    const file = new StoredFile(path);
    this.#files.set(path, file);
    for (const files of this.#setsOf(path)) files.add(file);
    return file;
  }

  /** The sets of the two indexes that a file belongs in. */
  #setsOf(path: string): Set<StoredFile>[] {
    const setIn = (index: Map<string, Set<StoredFile>>, folder: string): Set<StoredFile> => {
      const files = index.get(folder) ?? new Set();
      index.set(folder, files);
      return files;
    };
    const sets = foldersAbove(path).map((folder) => setIn(this.#filesBelow, folder));
    if (kindOf(path) === 'events') sets.push(setIn(this.#eventFilesByFolder, posix.dirname(path)));
    return sets;
  }
}
