import type { StoredObject } from '../layout/inventory.js';
import { bareEtag } from '../layout/parts.js';
import { type Body, payloadOf, type S3Bucket } from './bucket.js';
import { objectChanged, statusOf } from './failures.js';

/** The stores that turned out not to understand conditional writes. */
const unconditional = new WeakSet<S3Bucket>();

interface SegmentOptions {
  /** Whether a retry must also fail if someone else has written the object in the meantime. */
  isExclusive?: boolean;
  /** Whether it replaces another version of the file, which may be longer. */
  mayShrink?: boolean;
  /** Identifies the local file. It is stored in the object's metadata. */
  source?: string;
}

/**
 * Writes a segment over the object with `etag`, or as a new object if `etag` is undefined. The
 * write is conditional wherever the store allows. So a request that arrives late, even from a
 * process that has been killed since, cannot replace a newer and longer object.
 *
 * @returns The object, and whether an abandoned attempt may yet arrive.
 */
export async function putSegment(
  bucket: S3Bucket,
  key: string,
  body: Body,
  etag: string | undefined,
  { isExclusive, mayShrink, source }: SegmentOptions,
): Promise<{ object: StoredObject; wasRetried: boolean }> {
  const size = body.bytes.length;
  let attempts = 0;
  const { ETag } = await bucket.send({ permission: 's3:PutObject', key }, async (s3, target) => {
    const storedEtag = async (): Promise<string | undefined> => {
      const stored = await s3.headObject(target).catch((error) => {
        if (statusOf(error) !== 403 && statusOf(error) !== 404) throw error;
      });
      if (!mayShrink && (stored?.ContentLength ?? 0) > size) throw objectChanged(bucket.url(key));
      return stored?.ETag;
    };
    // The last attempt may have worked, or someone may have pushed during the outage.
    const expected = attempts++ === 0 || isExclusive ? etag : await storedEtag();
    const put = {
      ...target,
      ...bucket.storage,
      ...payloadOf(body),
      Metadata: source ? { source } : undefined,
    };
    if (unconditional.has(bucket)) return s3.putObject(put);
    try {
      const condition = expected ? { IfMatch: expected } : { IfNoneMatch: '*' };
      return await s3.putObject({ ...put, ...condition });
    } catch (error) {
      const mayBeCondition =
        /^(NotImplemented|PreconditionFailed|InvalidArgument|InvalidRequest)$/.test(
          (error as Error).name,
        );
      if (!mayBeCondition || bareEtag(await storedEtag()) !== bareEtag(expected)) throw error;
      // The store refused a condition that is true, so it may not support conditional writes.
      const result = await s3.putObject(put);
      unconditional.add(bucket);
      return result;
    }
  });
  return { object: { key, size, etag: ETag, modifiedMs: Date.now() }, wasRetried: attempts > 1 };
}

/** The `source` that a segment was written with, if any. */
export async function storedSource(bucket: S3Bucket, key: string): Promise<string | undefined> {
  const { Metadata } = await bucket.send({ permission: 's3:GetObject', key }, (s3, target) =>
    s3.headObject(target),
  );
  return Metadata?.source;
}
