// Each function loads its implementation, and with it the AWS SDK, only when it is called.
import { resolve } from 'node:path';
import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import { parseLocation } from '../layout/location.js';
import {
  type ConnectionOptions,
  type ListedFile,
  listSettings,
  type PullOptions,
  type PushOptions,
  pullSettings,
  pushSettings,
  type TransferSummary,
} from './options.js';

/**
 * Uploads what the prefix lacks of a directory tree, which may still be growing. It deletes nothing.
 * If some files cannot be sent, it sends the rest and then rejects.
 */
export async function push(
  directory: string,
  url: string,
  options: PushOptions = {},
): Promise<TransferSummary> {
  const job = [parseDirectory(directory), parseLocation(url), pushSettings(options)] as const;
  return (await import('../upload/push.js')).pushTree(...job);
}

/**
 * Downloads what a directory lacks of a prefix, joining segments into their files. It overwrites
 * nothing. If some files differ locally or cannot be fetched, it fetches the rest and then rejects.
 */
export async function pull(
  url: string,
  directory: string,
  options: PullOptions = {},
): Promise<TransferSummary> {
  const job = [parseLocation(url), parseDirectory(directory), pullSettings(options)] as const;
  return (await import('../download/pull.js')).pullTree(...job);
}

/** Lists the files under a prefix, sorted by path. */
export async function list(url: string, options: ConnectionOptions = {}): Promise<ListedFile[]> {
  const job = [parseLocation(url), listSettings(options)] as const;
  return (await import('../download/list.js')).listTree(...job);
}

function parseDirectory(directory: unknown): string {
  if (typeof directory === 'string' && directory !== '' && !/^s3:\/\//i.test(directory)) {
    return resolve(directory);
  }
  throw new SidelogError(
    'ERR_INVALID_ARGUMENT',
    `Expected the path of a local directory, got ${describe(directory)}`,
  );
}
