import type { MirrorSpec } from '@pkg/shared/mirror';
import { type Location, parseLocation } from '../layout/location.js';
import { type MirrorOptions, type MirrorSettings, mirrorSettings } from './options.js';

/** What crosses to the mirror's worker thread. */
export interface MirrorPlan {
  location: Location;
  settings: MirrorSettings;
}

/**
 * Names an S3 prefix as the `mirror` of a `SummaryWriter`. It only checks its arguments: the AWS SDK
 * is loaded, and the uploads are made, in a worker thread.
 *
 * @param url `s3://bucket` or `s3://bucket/prefix`.
 */
export function s3Mirror(url: string, options: MirrorOptions = {}): MirrorSpec {
  const plan: MirrorPlan = { location: parseLocation(url), settings: mirrorSettings(options) };
  return {
    module: new URL('../worker/open-mirror.js', import.meta.url).href,
    options: plan,
  };
}
