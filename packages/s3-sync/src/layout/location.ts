import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import { isPlainPath } from './names.js';

/** A folder in a bucket. */
export interface Location {
  bucket: string;
  /** Empty, or ends in `/`. */
  prefix: string;
}

/** Reads `s3://bucket/prefix`. As in the AWS CLI and TensorBoard, the prefix is not percent-decoded. */
export function parseLocation(url: unknown): Location {
  const match = typeof url === 'string' && /^s3:\/\/([\w.-]+)(?:\/(.*))?$/is.exec(url);
  if (match) {
    if (/--xa?-s3$/.test(match[1])) {
      throw new SidelogError(
        'ERR_INVALID_ARGUMENT',
        `${match[1]} is a directory bucket (S3 Express One Zone), which lacks the checksums and the ordered listings that a mirror needs. Use a general purpose bucket`,
      );
    }
    const names = (match[2] ?? '').split('/').filter((name) => name !== '');
    const prefix = names.map((name) => `${name}/`).join('');
    if (names.every(isPlainPath)) return { bucket: match[1], prefix };
  }
  const got = /:.*:.*@/s.test(String(url)) ? 'one with a password in it' : describe(url);
  throw new SidelogError(
    'ERR_INVALID_ARGUMENT',
    `Expected a URL like s3://bucket/prefix, got ${got}`,
  );
}

/** The URL of a location, or of a path below it. */
export function urlOf({ bucket, prefix }: Location, path = ''): string {
  return `s3://${bucket}/${prefix}${path}`.replace(/\/$/, '');
}
