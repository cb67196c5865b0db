import { SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import { agree } from '../bucket/compare.js';
import { parseKey } from '../layout/names.js';
import type { LocalFile } from '../local/walk.js';
import type { UploadContext } from './context.js';
import { putFile } from './put-file.js';

/** Follows a file that is named like a segment, as other tools download them. It goes up as that segment. */
export class SegmentCopy {
  readonly #context: UploadContext;
  #syncedStamp: string | undefined;

  constructor(context: UploadContext) {
    this.#context = context;
  }

  isSynced({ stamp }: LocalFile): boolean {
    return stamp === this.#syncedStamp;
  }

  async sync(file: LocalFile): Promise<void> {
    const { bucket, inventory, tally } = this.#context;
    const { path, start } = parseKey(file.path);
    const object = inventory.get(path)?.segmentAt(start);
    if (object) {
      // The local copy may be shorter than the segment, which can have grown since.
      const segments = [{ ...object, start: 0, end: object.size }];
      if (object.size < file.size || !(await agree(this.#context, { segments }, file))) {
        const message = `${printable(file.fullPath)} differs from the segment ${bucket.url(file.path)}, which is left as it is`;
        throw new SidelogError('ERR_CONFLICT', message);
      }
      tally.expect(-file.size);
    } else {
      await putFile(this.#context, file);
    }
    this.#syncedStamp = file.stamp;
  }
}
