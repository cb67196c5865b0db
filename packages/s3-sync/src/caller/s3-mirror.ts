import type { MirrorSpec } from '@pkg/shared/mirror';
import { type Location, parseLocation } from '../layout/location.js';
import { type MirrorOptions, type MirrorSettings, mirrorSettings } from './options.js';

/** What crosses to the mirror's worker thread. */
export interface MirrorPlan {
  location: Location;
  settings: MirrorSettings;
  /**
   * Paths that the caller uploads itself. The mirror skips them like `exclude`, but the recovery
   * command that it prints after a failure includes them.
   */
  sentByCaller: readonly string[];
}

/**
 * Names an S3 prefix as the `mirror` of a `SummaryWriter`. It only checks its arguments: the AWS SDK
 * is loaded, and the uploads are made, in a worker thread.
 *
 * @param url `s3://bucket` or `s3://bucket/prefix`.
 */
export function s3Mirror(url: string, options: MirrorOptions = {}): MirrorSpec {
  return partialMirror(url, options, []);
}

/** A mirror for a caller that uploads some paths itself. */
export function partialMirror(
  url: string,
  options: MirrorOptions,
  sentByCaller: readonly string[],
): MirrorSpec {
  const plan: MirrorPlan = {
    location: parseLocation(url),
    settings: mirrorSettings(options),
    sentByCaller,
  };
  return {
    module: new URL('../worker/open-mirror.js', import.meta.url).href,
    options: plan,
  };
}
