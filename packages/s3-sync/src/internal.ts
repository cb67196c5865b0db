// What the trainer needs besides the public face. Importing it does not load the AWS SDK.
import { type ConnectionOptions, listSettings } from './caller/options.js';
import { parseLocation } from './layout/location.js';
import type { Objects } from './objects/objects.js';

export { partialMirror } from './caller/s3-mirror.js';
export { parseLocation } from './layout/location.js';
export { isPlainPath, LEASE_NAME, originalOf } from './layout/names.js';
export { incomplete } from './report/incomplete.js';
export type { Objects };

/** Connects to the objects under a prefix. */
export async function openObjects(url: string, options: ConnectionOptions): Promise<Objects> {
  const { Objects } = await import('./objects/objects.js');
  return new Objects(parseLocation(url), listSettings(options));
}
