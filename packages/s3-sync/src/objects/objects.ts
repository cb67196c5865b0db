import { codeOf } from '@pkg/shared/errors';
import { S3Bucket } from '../bucket/bucket.js';
import { isObjectChanged } from '../bucket/failures.js';
import { putSegment } from '../bucket/put-segment.js';
import type { ConnectionSettings } from '../caller/options.js';
import type { Location } from '../layout/location.js';
import { md5Of } from '../local/read.js';

/** Small objects under a prefix, one at a time. A call gives up when S3 has failed for `timeoutMs`. */
export class Objects {
  readonly #location: Location;
  readonly #settings: ConnectionSettings;
  #bucket: S3Bucket;

  constructor(location: Location, settings: ConnectionSettings) {
    this.#location = location;
    this.#settings = settings;
    this.#bucket = new S3Bucket(location, settings);
  }

  /** The keys of the objects directly in a folder. */
  keysIn(folder: string): Promise<string[]> {
    return this.#request(async (bucket) =>
      (await bucket.list({ startsWith: `${folder}/` })).map(({ key }) => key),
    );
  }

  /** An object's text and ETag, if it exists. */
  read(key: string): Promise<{ text: string; version: string } | undefined> {
    return this.#request(async (bucket) => {
      try {
        return await bucket.send({ permission: 's3:GetObject', key }, async (s3, target) => {
          const { Body, ETag = '' } = await s3.getObject(target);
          return { text: (await Body?.transformToString()) ?? '', version: ETag };
        });
      } catch (error) {
        if (isObjectChanged(error)) return undefined;
        // S3 answers 403 for a missing key, unless the whole bucket may be listed.
        const isDenied = codeOf(error) === 'ERR_S3_ACCESS_DENIED';
        if (isDenied && (await bucket.list({ startsWith: key })).length === 0) return undefined;
        throw error;
      }
    });
  }

  /**
   * Writes over the object with this ETag, which must be no longer than the text, or creates the
   * object if there is no ETag. Returns whether the write took place, which is always so on a store
   * without conditional writes. If the response is lost, it returns false although the write took
   * place.
   */
  replace(key: string, text: string, version: string | undefined): Promise<boolean> {
    const bytes = Buffer.from(text);
    return this.#request(async (bucket) => {
      try {
        await putSegment(bucket, key, { bytes, md5: md5Of(bytes) }, version, { isExclusive: true });
        return true;
      } catch (error) {
        if (isObjectChanged(error)) return false;
        throw error;
      }
    });
  }

  delete(key: string): Promise<void> {
    return this.#request((bucket) => bucket.delete(key));
  }

  close(): Promise<void> {
    return this.#bucket.finish(Promise.resolve(), this.#settings);
  }

  async #request<Result>(work: (bucket: S3Bucket) => Promise<Result>): Promise<Result> {
    const bucket = this.#bucket;
    try {
      return await bucket.wait(work(bucket), this.#settings);
    } catch (error) {
      // Otherwise the request would be repeated for ever, and could take effect when it is not wanted.
      if (this.#bucket === bucket) this.#bucket = new S3Bucket(this.#location, this.#settings);
      await bucket.finish(Promise.resolve(), this.#settings);
      throw error;
    }
  }
}
