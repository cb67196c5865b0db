import type { Segment, StoredFile } from '../layout/inventory.js';
import { bareEtag, etagOfParts, partsOf, type Range, split } from '../layout/parts.js';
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

async function etagMatches(segment: Segment, fullPath: string): Promise<boolean> {
  const etag = bareEtag(segment.etag);
  const md5Hex = async (range: Range): Promise<string> =>
    (await md5OfRange(fullPath, range)).toString('hex');
  if (!etag.includes('-')) return etag === (await md5Hex(segment));
  const parts = partsOf(segment.size);
  if (segment.start > 0 || !etag.endsWith(`-${parts.length}`)) return false;
  const md5s: string[] = [];
  for (const part of parts) md5s.push(await md5Hex(part));
  return etag === etagOfParts(md5s);
}
