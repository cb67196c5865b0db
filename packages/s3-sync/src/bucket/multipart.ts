import type { StoredObject } from '../layout/inventory.js';
import { bareEtag, etagOfParts, MIB, partsOf, type Range, split } from '../layout/parts.js';
import { forEach } from '../local/concurrency.js';
import { type Body, httpRange, payloadOf, type Request, type S3Bucket } from './bucket.js';

const PARTS_AT_ONCE = 6;
/** Far below S3's limit on one copy, so that each request is answered soon. */
const COPY_BYTES = 512 * MIB;

type PartId = { UploadId: string | undefined; PartNumber: number };

/** Where the parts of an object come from. */
export interface PartSource {
  /** Lends the bytes of a range for as long as `send` runs. */
  withPart: <T>(range: Range, send: (body: Body) => Promise<T>) => Promise<T>;
  /** Throws if the upload must not be completed after all. */
  confirm: () => Promise<void>;
  /** An object that holds the first bytes already. The parts within it are copied, where the store can. */
  sameStart: StoredObject | undefined;
}

/** Uploads an object in parts. */
export async function putInParts(
  bucket: S3Bucket,
  key: string,
  size: number,
  { withPart, confirm, sameStart }: PartSource,
): Promise<StoredObject> {
  let source = sameStart;
  const sendPart = async (id: PartId, range: Range): Promise<string | undefined> => {
    if (source && range.end <= source.size) {
      // Google's store cannot copy parts, so any failure falls back to an upload, which reports
      // real errors.
      const etag = await copyPart(bucket, source, key, id, range).catch(() => undefined);
      if (etag) return etag;
      source = undefined;
    }
    return withPart(range, async (body) => {
      const part = { ...id, ...payloadOf(body) };
      return (await write(bucket, key, (s3, target) => s3.uploadPart({ ...target, ...part }))).ETag;
    });
  };
  const etag = await assemble(bucket, key, partsOf(size), sendPart, confirm);
  return { key, size, etag, modifiedMs: Date.now() };
}

/** Copies an object within the bucket, on the server. */
export async function copy(bucket: S3Bucket, source: StoredObject, key: string): Promise<void> {
  if (source.size <= COPY_BYTES) {
    const CopySource = copySourceOf(bucket, source);
    await write(bucket, key, (s3, target) =>
      s3.copyObject({ ...target, ...bucket.storage, CopySource }),
    );
    return;
  }
  const ranges = split({ start: 0, end: source.size }, COPY_BYTES);
  await assemble(bucket, key, ranges, (id, range) =>
    copyPart(bucket, { ...source, etag: undefined }, key, id, range),
  );
}

async function copyPart(
  bucket: S3Bucket,
  source: StoredObject,
  key: string,
  id: PartId,
  range: Range,
): Promise<string | undefined> {
  const from = {
    CopySource: copySourceOf(bucket, source),
    CopySourceRange: httpRange(range),
    CopySourceIfMatch: source.etag,
  };
  const { CopyPartResult } = await write(bucket, key, (s3, target) =>
    s3.uploadPartCopy({ ...target, ...id, ...from }),
  );
  return CopyPartResult?.ETag;
}

function copySourceOf({ location }: S3Bucket, { key }: StoredObject): string {
  return `${location.bucket}/${location.prefix}${key}`.split('/').map(encodeURIComponent).join('/');
}

/** Runs a multipart upload, and leaves no parts behind to be billed. Returns the ETag. */
async function assemble(
  bucket: S3Bucket,
  key: string,
  ranges: Range[],
  sendPart: (id: PartId, range: Range) => Promise<string | undefined>,
  confirm?: () => Promise<void>,
): Promise<string | undefined> {
  const { UploadId } = await write(bucket, key, (s3, target) =>
    s3.createMultipartUpload({ ...target, ...bucket.storage }),
  );
  try {
    const Parts = ranges.map((_, i) => ({ PartNumber: i + 1, ETag: '' as string | undefined }));
    await forEach(Parts, PARTS_AT_ONCE, async (part) => {
      const { PartNumber } = part;
      part.ETag = await sendPart({ UploadId, PartNumber }, ranges[PartNumber - 1]);
    });
    await confirm?.();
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
  const leftovers = await bucket.tryOnce(key, async (s3, { Bucket, Key }, options) => {
    const { Uploads } = await s3.listMultipartUploads({ Bucket, Prefix: Key }, options);
    return Uploads?.filter((upload) => upload.Key === Key);
  });
  for (const { UploadId } of leftovers ?? []) await abort(bucket, key, UploadId);
}

async function abort(bucket: S3Bucket, key: string, UploadId: string | undefined): Promise<void> {
  await bucket.tryOnce(key, (s3, target, options) =>
    s3.abortMultipartUpload({ ...target, UploadId }, options),
  );
}

function write<T>(bucket: S3Bucket, key: string, request: Request<T>): Promise<T> {
  return bucket.send({ permission: 's3:PutObject', key }, request);
}
