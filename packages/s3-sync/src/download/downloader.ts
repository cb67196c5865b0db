import { type FileHandle, lstat, mkdir, open, realpath, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, posix, sep } from 'node:path';
import { codeOf, SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import type { S3Bucket } from '../bucket/bucket.js';
import { agree, type SizedFile } from '../bucket/compare.js';
import type { Segment, StoredFile } from '../layout/inventory.js';
import { isPlainPath, kindOf, originalOf } from '../layout/names.js';
import { split } from '../layout/parts.js';
import { MIN_SEGMENT_BYTES } from '../layout/segment-size.js';
import type { Buffers } from '../local/buffers.js';
import { forEach } from '../local/concurrency.js';
import { ifPresent } from '../local/read.js';
import type { Tally } from '../report/tally.js';
import { deleteAbandonedDrafts, draftIn } from './drafts.js';

const PIECES_AT_ONCE = 6;

interface DownloadContext {
  bucket: S3Bucket;
  buffers: Buffers;
  tally: Tally;
}

/** The part of a stored file that its segments cover without a gap. */
type Joined = Pick<StoredFile, 'path' | 'size' | 'segments'>;

/** Fetches stored files into one directory. It only ever adds bytes, and only inside it. */
export class Downloader {
  readonly #context: DownloadContext;
  readonly #root: string;
  readonly #folders = new Map<string, Promise<string>>();
  /** The local files that a stored file has been matched to. */
  readonly #taken = new Set<string>();

  /** @param root A real path, free of links. */
  constructor(context: DownloadContext, root: string) {
    this.#context = context;
    this.#root = root;
  }

  async fetch({ path, segments, size, gaps: [gap] }: StoredFile): Promise<void> {
    const url = this.#context.bucket.url(path);
    if (!isPlainPath(path)) {
      throw new SidelogError('ERR_UNSAFE_PATH', `${url} is left out: its key is not a plain path`);
    }
    if (!gap) return this.#fetchJoined({ path, size, segments });
    const before = segments.filter(({ start }) => start < gap.start);
    if (before.length > 0) await this.#fetchJoined({ path, size: gap.start, segments: before });
    throw new SidelogError(
      'ERR_S3_GAP',
      `${url} has a gap from byte ${gap.start} to ${gap.end}. Only the bytes before it were pulled`,
    );
  }

  async #fetchJoined(file: Joined): Promise<void> {
    const fullPath = await this.#localPath(file.path);
    const exists = await ifPresent(lstat(fullPath));
    const local = await (exists ? this.#matching(file, fullPath) : this.#underOwnName(file));
    if (exists && !local) throw this.#conflict(file, fullPath);
    this.#taken.add(local?.fullPath ?? fullPath);
    this.#context.tally.expect(-Math.min(local?.size ?? 0, file.size));
    if (!local) await this.#create(file, fullPath);
    else if (local.size < file.size) await this.#append(file, local);
    await this.#checkOverlaps(file, local?.fullPath ?? fullPath);
  }

  /**
   * Two concurrent pushes may split a file into overlapping segments. That is harmless if the bytes
   * agree.
   */
  async #checkOverlaps({ path, size, segments }: Joined, fullPath: string): Promise<void> {
    const overlapping = segments.filter(({ start }, i) => i > 0 && start !== segments[i - 1].end);
    if (await agree(this.#context, { segments: overlapping }, { fullPath, size })) return;
    const url = this.#context.bucket.url(path);
    throw new SidelogError('ERR_S3_GAP', `${url} has segments that overlap and disagree`);
  }

  /** The local file, if it is the stored one, or an earlier or later state of a growing one. */
  async #matching(file: Joined, fullPath: string): Promise<SizedFile | undefined> {
    const stats = await ifPresent(stat(fullPath));
    if (!stats?.isFile()) return undefined;
    const local = { fullPath, size: stats.size };
    // A small file that is the start of another is more likely an edit of it than an earlier state.
    const mayGrow =
      kindOf(file.path) !== 'whole' || Math.min(local.size, file.size) >= MIN_SEGMENT_BYTES;
    const fits = mayGrow || local.size === file.size;
    return fits && (await agree(this.#context, file, local)) ? local : undefined;
  }

  /**
   * If this directory pushed the file under an alias, it has the file already and must not get a
   * second copy.
   */
  async #underOwnName(file: Joined): Promise<SizedFile | undefined> {
    const original = originalOf(file.path);
    if (original === file.path || !isPlainPath(original)) return undefined;
    const fullPath = await this.#localPath(original);
    return this.#taken.has(fullPath) ? undefined : this.#matching(file, fullPath);
  }

  /** A new file appears whole or not at all. */
  async #create(file: Joined, fullPath: string): Promise<void> {
    const temporary = draftIn(dirname(fullPath));
    const handle = await open(temporary, 'wx');
    try {
      await this.#copy(file, 0, handle, PIECES_AT_ONCE);
      const modified = new Date(file.segments[file.segments.length - 1].modifiedMs);
      await handle.utimes(modified, modified);
      await handle.close();
      if (await ifPresent(lstat(fullPath))) throw this.#conflict(file, fullPath);
      await rename(temporary, fullPath);
      this.#context.tally.moved(file.path, 0);
    } catch (error) {
      await handle.close();
      await rm(temporary, { force: true });
      throw error;
    }
  }

  /** In place and in order, because TensorBoard may be following the file. */
  async #append(file: Joined, { fullPath, size }: SizedFile): Promise<void> {
    if ((await lstat(fullPath)).isSymbolicLink()) throw this.#conflict(file, fullPath);
    const handle = await open(fullPath, 'r+');
    await this.#copy(file, size, handle, 1).finally(() => handle.close());
  }

  async #copy(file: Joined, from: number, handle: FileHandle, concurrency: number): Promise<void> {
    const { bucket, buffers, tally } = this.#context;
    // No ETag is required of a segment that may grow during the download: the last one, or any of
    // an event file's. Its listed bytes stay the same. Any other object that changes belongs to
    // another version of the file.
    const kind = kindOf(file.path);
    const etagOf = (segment: Segment): string | undefined => {
      const isOpen = segment === file.segments.at(-1) && (kind === 'log' || segment.start > 0);
      return kind === 'events' || isOpen ? undefined : segment.etag;
    };
    let covered = from;
    const pieces = file.segments.flatMap((segment) => {
      const ranges = split({ start: covered, end: segment.end });
      covered = Math.max(covered, segment.end);
      return ranges.map((range) => ({ segment, ...range }));
    });
    await forEach(pieces, concurrency, ({ segment, start, end }) =>
      buffers.use(end - start, async (bytes) => {
        await bucket.read(segment.key, start - segment.start, bytes, etagOf(segment));
        for (let done = 0; done < bytes.length; ) {
          done += (await handle.write(bytes, done, bytes.length - done, start + done)).bytesWritten;
        }
        tally.moved(file.path, bytes.length);
      }),
    );
  }

  async #localPath(path: string): Promise<string> {
    return join(await this.#folder(posix.dirname(path)), posix.basename(path));
  }

  /** Makes a folder, one name at a time so that no link can lead it outside. Gives its real path. */
  #folder(path: string): Promise<string> {
    const make = async (): Promise<string> => {
      if (path === '.') return this.#root;
      const fullPath = await this.#localPath(path);
      await mkdir(fullPath).catch((error) => {
        if (codeOf(error) !== 'EEXIST') throw error;
      });
      const real = await realpath(fullPath);
      if (join(real, sep).startsWith(join(this.#root, sep))) return real;
      throw new SidelogError(
        'ERR_UNSAFE_PATH',
        `${printable(fullPath)} is a link that leads outside the directory`,
      );
    };
    const folder =
      this.#folders.get(path) ??
      make().then(async (real) => {
        await deleteAbandonedDrafts(real);
        return real;
      });
    this.#folders.set(path, folder);
    return folder;
  }

  #conflict({ path }: Joined, fullPath: string): SidelogError {
    const url = this.#context.bucket.url(path);
    return new SidelogError(
      'ERR_CONFLICT',
      `${printable(fullPath)} differs from ${url} and is left as it is`,
    );
  }
}
