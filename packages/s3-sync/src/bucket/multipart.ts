import type { StoredObject } from '../layout/inventory.js';
import { bareEtag, etagOfParts, MIB, partsOf, type Range, split } from '../layout/parts.js';
import { forEach } from '../local/concurrency.js';
import { type Body, httpRange, payloadOf, type Request, type S3Bucket } from './bucket.js';

const PARTS_AT_ONCE = 6;
/** Far below S3's limit on one copy, so that each request is answered soon. */
const COPY_BYTES = 512 * MIB;

type PartId = { UploadId: string | undefined; PartNumber: number };

/** Uploads an object in parts. `withPart` lends the bytes of a range for as long as `send` runs. */
export async function putInParts(
  bucket: S3Bucket,
  key: string,
  size: number,
  withPart: <T>(range: Range, send: (body: Body) => Promise<T>) => Promise<T>,
): Promise<StoredObject> {
  const etag = await assemble(bucket, key, partsOf(size), (id, range) =>
    withPart(range, async (body) => {
      const part = { ...id, ...payloadOf(body) };
      const { ETag } = await write(bucket, key, (s3, target) =>
        s3.uploadPart({ ...target, ...part }),
      );
      return ETag;
    }),
  );
  return { key, size, etag, modifiedMs: Date.now() };
}

/** Copies an object within the bucket, on the server. */
export async function copy(bucket: S3Bucket, source: StoredObject, key: string): Promise<void> {
  const { location } = bucket;
  const names = `${location.bucket}/${location.prefix}${source.key}`.split('/');
  const CopySource = names.map(encodeURIComponent).join('/');
  if (source.size <= COPY_BYTES) {
    await write(bucket, key, (s3, target) => s3.copyObject({ ...target, CopySource }));
    return;
  }
  await assemble(
    bucket,
    key,
    split({ start: 0, end: source.size }, COPY_BYTES),
    async (id, range) => {
      const part = { ...id, CopySource, CopySourceRange: httpRange(range) };
      const { CopyPartResult } = await write(bucket, key, (s3, target) =>
        s3.uploadPartCopy({ ...target, ...part }),
      );
      return CopyPartResult?.ETag;
    },
  );
}

/** Runs a multipart upload, and leaves no parts behind to be billed. Returns the ETag. */
async function assemble(
  bucket: S3Bucket,
  key: string,
  ranges: Range[],
  sendPart: (id: PartId, range: Range) => Promise<string | undefined>,
): Promise<string | undefined> {
  const { UploadId } = await write(bucket, key, (s3, target) => s3.createMultipartUpload(target));
  try {
    const Parts = ranges.map((_, i) => ({ PartNumber: i + 1, ETag: '' as string | undefined }));
    await forEach(Parts, PARTS_AT_ONCE, async (part) => {
      const { PartNumber } = part;
      part.ETag = await sendPart({ UploadId, PartNumber }, ranges[PartNumber - 1]);
    });
    const etag = await write(bucket, key, (s3, target) =>
      s3
        .completeMultipartUpload({ ...target, UploadId, MultipartUpload: { Parts } })
        .then(({ ETag }) => ETag)
        .catch(async (error) => {
          if (error.name !== 'NoSuchUpload') throw error;
          // An earlier attempt may have worked, and only its answer been lost.
          const { ETag } = await s3.headObject(target);
          if (bareEtag(ETag) !== etagOfParts(Parts.map((part) => bareEtag(part.ETag)))) throw error;
          return ETag;
        }),
    );
    await abortLeftovers(bucket, key);
    return etag;
  } catch (error) {
    await abort(bucket, key, UploadId);
    throw error;
  }
}

/** Aborts the uploads of this key that a killed process, or a lost answer, left open. */
async function abortLeftovers(bucket: S3Bucket, key: string): Promise<void> {
  const leftovers = await bucket.tidy(key, async (s3, { Bucket, Key }, options) => {
    const { Uploads } = await s3.listMultipartUploads({ Bucket, Prefix: Key }, options);
    return Uploads?.filter((upload) => upload.Key === Key);
  });
  for (const { UploadId } of leftovers ?? []) await abort(bucket, key, UploadId);
}

async function abort(bucket: S3Bucket, key: string, UploadId: string | undefined): Promise<void> {
  await bucket.tidy(key, (s3, target, options) =>
    s3.abortMultipartUpload({ ...target, UploadId }, options),
  );
}

function write<T>(bucket: S3Bucket, key: string, request: Request<T>): Promise<T> {
  return bucket.send({ permission: 's3:PutObject', key }, request);
}
