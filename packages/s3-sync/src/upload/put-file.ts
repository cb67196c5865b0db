import type { Body } from '../bucket/bucket.js';
import { putInParts } from '../bucket/multipart.js';
import type { StoredObject } from '../layout/inventory.js';
import { PART_BYTES, type Range } from '../layout/parts.js';
import { fileChanged, md5Of, readRange } from '../local/read.js';
import { type LocalFile, lookAgain } from '../local/walk.js';
import type { UploadContext } from './context.js';
import { changing } from './listing.js';
import { SentBytes } from './sent-bytes.js';

/** A stored object that is known to be the start of the file. */
export interface StoredStart {
  object: StoredObject;
  sent: SentBytes;
}

/**
 * Uploads a file as one object, up to the size that the walk saw. The file may grow meanwhile.
 *
 * @param earlier Its bytes are copied within the bucket, as far as they fill whole parts.
 * @throws `ERR_FILE_CHANGED` if bytes change after they were read. The stored object is then left
 * as it was.
 */
export async function putFile(
  context: UploadContext,
  file: LocalFile,
  earlier?: StoredStart,
): Promise<SentBytes> {
  const { bucket, buffers, inventory, tally } = context;
  const sent = new SentBytes(
    file,
    earlier?.sent.digests.filter(({ start }) => start < earlier.object.size),
  );
  let copiedBytes = file.size;
  const confirm = async (): Promise<void> => {
    const now = lookAgain(file);
    if (now.stamp !== file.stamp && !(await sent.isIntact(now, true)))
      throw fileChanged(file.fullPath);
  };
  const withPart = <T>({ start, end }: Range, send: (body: Body) => Promise<T>): Promise<T> =>
    buffers.use(end - start, async (bytes) => {
      await readRange(file.fullPath, start, bytes);
      const now = lookAgain(file);
      if (now.modifiedMs !== file.modifiedMs && now.size <= file.size)
        throw fileChanged(file.fullPath);
      const md5 = md5Of(bytes);
      sent.add({ start, end, md5 });
      const result = await send({ bytes, md5 });
      copiedBytes -= bytes.length;
      tally.moved(file.path, bytes.length);
      return result;
    });

  const put =
    file.size > PART_BYTES
      ? putInParts(bucket, file.path, file.size, { withPart, confirm, sameStart: earlier?.object })
      : withPart({ start: 0, end: file.size }, (body) =>
          confirm().then(() => bucket.put(file.path, body)),
        );
  inventory.record(await changing(context, file.path, put));
  sent.digests.sort((a, b) => a.start - b.start);
  tally.expect(-copiedBytes);
  return sent;
}
