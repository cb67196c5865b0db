import { createHash } from 'node:crypto';
import type { Segment, StoredFile } from '../layout/inventory.js';
import { partsOf, split } from '../layout/parts.js';
import type { Buffers } from '../local/buffers.js';
import { md5Of, md5OfRange } from '../local/read.js';
import type { S3Bucket } from './bucket.js';

/** A file on disk, at a moment when it had this size. */
export interface SizedFile {
  fullPath: string;
  size: number;
}

/** Whether a stored and a local file have the same bytes wherever both have any. */
export async function agree(
  { bucket, buffers }: { bucket: S3Bucket; buffers: Buffers },
  stored: Pick<StoredFile, 'segments'>,
  { fullPath, size }: SizedFile,
): Promise<boolean> {
  for (const segment of stored.segments) {
    if (segment.end <= size && (await etagMatches(segment, fullPath))) continue;
    // An ETag that differs proves nothing: encryption and other part sizes change it too.
    const shared = { start: segment.start, end: Math.min(segment.end, size) };
    for (const { start, end } of split(shared)) {
      const isSame = await buffers.use(end - start, async (bytes) => {
        await bucket.read(segment.key, start - segment.start, bytes);
        return md5Of(bytes).equals(await md5OfRange(fullPath, { start, end }));
      });
      if (!isSame) return false;
    }
  }
  return true;
}

/** An ETag is mostly the MD5 of the bytes, or of the MD5s of the parts followed by their count. */
async function etagMatches(segment: Segment, fullPath: string): Promise<boolean> {
  const [digest, count] = (segment.etag ?? '').replaceAll('"', '').split('-');
  if (count === undefined) return digest === (await md5OfRange(fullPath, segment)).toString('hex');
  const parts = partsOf(segment.size);
  if (segment.start > 0 || parts.length !== Number(count)) return false;
  const hash = createHash('md5');
  for (const part of parts) hash.update(await md5OfRange(fullPath, part));
  return digest === hash.digest('hex');
}
