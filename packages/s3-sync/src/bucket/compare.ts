import type { Segment, StoredFile } from '../layout/inventory.js';
import { bareEtag, etagOfParts, partsOf, type Range, split } from '../layout/parts.js';
import type { Buffers } from '../local/buffers.js';
import { type Digest, md5Of, md5OfRange } from '../local/read.js';
import type { S3Bucket } from './bucket.js';

/** A file on disk, at a moment when it had this size. */
export interface SizedFile {
  fullPath: string;
  size: number;
}

/** Whether a stored and a local file have the same bytes in the range that both cover. */
export async function agree(...args: Parameters<typeof compare>): Promise<boolean> {
  return (await compare(...args)) !== undefined;
}

/** The digests of the bytes that both a stored and a local file have, or nothing if any differ. */
export async function compare(
  { bucket, buffers }: { bucket: S3Bucket; buffers: Buffers },
  stored: Pick<StoredFile, 'segments'>,
  { fullPath, size }: SizedFile,
): Promise<Digest[] | undefined> {
  const digests: Digest[] = [];
  for (const segment of stored.segments) {
    const byEtag = segment.end <= size && (await matchEtag(segment, fullPath));
    if (byEtag) {
      digests.push(...byEtag);
      continue;
    }
    // An ETag that differs proves nothing: encryption and other part sizes change it too.
    for (const range of split({ start: segment.start, end: Math.min(segment.end, size) })) {
      const digest = await digestOf(fullPath, range);
      const isSame = await buffers.use(range.end - range.start, async (bytes) => {
        await bucket.read(segment.key, range.start - segment.start, bytes);
        return md5Of(bytes).equals(digest.md5);
      });
      if (!isSame) return undefined;
      digests.push(digest);
    }
  }
  return digests;
}

/** The digests of a segment's range of the local file, if they match the segment's ETag. */
async function matchEtag(segment: Segment, fullPath: string): Promise<Digest[] | undefined> {
  const etag = bareEtag(segment.etag);
  const isInParts = etag.includes('-');
  const parts = isInParts ? partsOf(segment.size) : [segment];
  if (isInParts && (segment.start > 0 || !etag.endsWith(`-${parts.length}`))) return undefined;
  const digests: Digest[] = [];
  for (const part of parts) digests.push(await digestOf(fullPath, part));
  const md5s = digests.map(({ md5 }) => md5.toString('hex'));
  return etag === (isInParts ? etagOfParts(md5s) : md5s[0]) ? digests : undefined;
}

async function digestOf(fullPath: string, { start, end }: Range): Promise<Digest> {
  return { start, end, md5: await md5OfRange(fullPath, { start, end }) };
}
