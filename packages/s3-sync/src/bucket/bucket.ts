import type { Readable } from 'node:stream';
import type { PutObjectRequest, S3, StorageClass } from '@aws-sdk/client-s3';
import { SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import type { ConnectionSettings } from '../caller/options.js';
import type { StoredObject } from '../layout/inventory.js';
import { type Location, urlOf } from '../layout/location.js';
import type { Range } from '../layout/parts.js';
import { Connection } from './connection.js';
import { isObjectChanged, isTransient, objectChanged, type Purpose } from './failures.js';
import { type Limits, Retries } from './retries.js';

const CLEAN_UP_MS = 2000;

/** The bucket and the full key. */
type Target = { Bucket: string; Key: string };

/** One SDK call. It passes no options, with which the SDK would rebuild its middleware each time. */
export type Request<T> = (client: S3, target: Target) => Promise<T>;

/** Bytes to upload, and their MD5 digest. */
export interface Body {
  bytes: Buffer;
  md5: Buffer;
}

/**
 * The objects under one prefix. Keys are relative to it, and requests are retried through outages.
 */
export class S3Bucket {
  readonly location: Location;
  /** The storage settings that go with each request that creates an object. */
  readonly storage: Pick<PutObjectRequest, 'ServerSideEncryption' | 'SSEKMSKeyId' | 'StorageClass'>;
  /**
   * The keys of the writes and deletions that were abandoned. The store may still carry one out
   * later.
   */
  readonly abandoned: Set<string> = new Set();
  readonly #connection: Connection;
  readonly #retries: Retries;

  constructor(
    location: Location,
    settings: ConnectionSettings,
    onError: (error: Error) => void = () => {},
  ) {
    const { serverSideEncryption, kmsKeyId, storageClass } = settings;
    this.location = location;
    this.storage = {
      ServerSideEncryption: serverSideEncryption ?? (kmsKeyId ? 'aws:kms' : undefined),
      SSEKMSKeyId: kmsKeyId,
      StorageClass: storageClass as StorageClass | undefined,
    };
    this.#retries = new Retries(onError);
    this.#connection = new Connection(location, settings, this.#retries.stopped);
  }

  /** The URL of a key, for a message. */
  url(key?: string): string {
    return printable(urlOf(this.location, key));
  }

  /** Lists every object, or those in one folder whose keys start with `scope.startsWith`. */
  async list(scope?: { startsWith: string; after?: string }): Promise<StoredObject[]> {
    const objects: StoredObject[] = [];
    let ContinuationToken: string | undefined;
    do {
      const page = await this.send(
        { permission: 's3:ListBucket', key: '' },
        (s3, { Bucket, Key }) =>
          s3.listObjectsV2({
            Bucket,
            Prefix: Key + (scope?.startsWith ?? ''),
            StartAfter: scope?.after && Key + scope.after,
            Delimiter: scope && '/',
            ContinuationToken,
            // XML cannot carry every character that a key can.
            EncodingType: 'url',
          }),
      );
      if (page.Name === undefined && page.IsTruncated === undefined) {
        throw new SidelogError(
          'ERR_S3_ENDPOINT',
          `The endpoint for ${this.url()} does not answer as S3 does`,
        );
      }
      for (const { Key = '', Size = 0, ETag, LastModified } of page.Contents ?? []) {
        const key = page.EncodingType ? decodeURIComponent(Key.replaceAll('+', ' ')) : Key;
        objects.push({
          key: key.slice(this.location.prefix.length),
          size: Size,
          etag: ETag,
          modifiedMs: Number(LastModified) + this.#connection.clockLeadMs,
        });
      }
      ContinuationToken = page.NextContinuationToken;
    } while (ContinuationToken);
    return objects;
  }

  async put(key: string, body: Body): Promise<StoredObject> {
    const { ETag } = await this.send({ permission: 's3:PutObject', key }, (s3, target) =>
      s3.putObject({ ...target, ...this.storage, ...payloadOf(body) }),
    );
    return { key, size: body.bytes.length, etag: ETag, modifiedMs: Date.now() };
  }

  /** Fills `into` from byte `start` of an object, provided that it has `etag`, if one is given. */
  async read(key: string, start: number, into: Buffer, etag?: string): Promise<void> {
    const Range = httpRange({ start, end: start + into.length });
    const length = await this.send({ permission: 's3:GetObject', key }, async (s3, target) => {
      const { Body } = await s3.getObject({ ...target, Range, IfMatch: etag });
      let filled = 0;
      for await (const chunk of Body as Readable) {
        chunk.copy(into, Math.min(filled, into.length));
        filled += chunk.length;
      }
      return filled;
    });
    if (length !== into.length) throw objectChanged(this.url(key));
  }

  async delete(key: string): Promise<void> {
    await this.send({ permission: 's3:DeleteObject', key }, (s3, target) =>
      s3.deleteObject(target),
    ).catch((error) => {
      // For a key that is gone already, S3 answers 204 but Google's store 404.
      if (!isObjectChanged(error)) throw error;
    });
  }

  /** Makes a request, and retries it for as long as an outage lasts. */
  send<T>(purpose: Purpose, request: Request<T>): Promise<T> {
    const { permission, key } = purpose;
    return this.#retries.run(() =>
      this.#attempt(purpose, request).catch((error) => {
        if (key && isTransient(error) && /Put|Delete/.test(permission)) this.abandoned.add(key);
        throw error;
      }),
    );
  }

  /** Makes one short, best-effort attempt at a clean-up request. It works even after a stop. */
  tryOnce<T>(
    key: string,
    request: (client: S3, target: Target, options: { abortSignal: AbortSignal }) => Promise<T>,
  ): Promise<T | undefined> {
    const options = { abortSignal: AbortSignal.timeout(CLEAN_UP_MS) };
    return this.#attempt({ permission: '', key }, (s3, target) =>
      request(s3, target, options),
    ).catch(() => undefined);
  }

  /** Waits for work that makes requests, within `limits`. A timeout does not cancel the work. */
  wait<T>(work: Promise<T>, limits: Limits): Promise<T> {
    return this.#retries.wait(work, limits);
  }

  /** Waits for the final work within `limits`, then cancels what is left of it and disconnects. */
  async finish<T>(work: Promise<T>, limits: Limits): Promise<T> {
    try {
      return await this.wait(work, limits);
    } finally {
      this.#retries.stop();
      // Stopped work still aborts its uploads and removes its temporary files.
      await this.wait(work, { timeoutMs: CLEAN_UP_MS, deadlineMs: CLEAN_UP_MS }).catch(() => {});
      await this.#connection.close();
    }
  }

  #attempt<T>(purpose: Purpose, request: Request<T>): Promise<T> {
    const target = { Bucket: this.location.bucket, Key: this.location.prefix + purpose.key };
    return this.#connection.attempt(purpose, (s3) => request(s3, target));
  }
}

/** A range as HTTP spells it. */
export function httpRange({ start, end }: Range): string {
  return `bytes=${start}-${end - 1}`;
}

/** A body as the SDK takes it. */
export function payloadOf({ bytes, md5 }: Body): { Body: Buffer; ContentMD5: string } {
  return { Body: bytes, ContentMD5: md5.toString('base64') };
}
