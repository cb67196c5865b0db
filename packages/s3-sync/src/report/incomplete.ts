import { messageOf, SidelogError } from '@pkg/shared/errors';
import { printable, shellQuote } from '@pkg/shared/text';
import type { MirrorOptions } from '../caller/options.js';
import { type Location, urlOf } from '../layout/location.js';

/** The error for uploads that were given up, with the command that sends the rest. */
export function incomplete(
  directory: string,
  location: Location,
  options: MirrorOptions,
  cause: unknown,
): SidelogError {
  const { endpoint, region, profile, last = [], exclude = [] } = options;
  const flags = [
    ...Object.entries({ endpoint, region, profile }),
    ['sse', options.serverSideEncryption],
    ['sse-kms-key-id', options.kmsKeyId],
    ['storage-class', options.storageClass],
    ...last.map((name) => ['last', name]),
    ...exclude.map((start) => ['exclude', start]),
  ];
  const words = flags.flatMap(([name, value]) => (value ? [`--${name}`, value] : []));
  const url = urlOf(location);
  const command = ['npx', 's3-sync', 'push', directory, url, ...words].map(shellQuote).join(' ');
  const reason = `${printable(url)} is incomplete. ${messageOf(cause)}`;
  const advice = `To send the rest, run: ${printable(command)}`;
  return new SidelogError('ERR_S3_INCOMPLETE', `${reason}\n${advice}`, { cause });
}
