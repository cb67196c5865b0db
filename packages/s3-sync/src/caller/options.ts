import { SidelogError } from '@pkg/shared/errors';
import { callback, integer, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';

/** How to reach the bucket, and store in it. What is left out comes from the usual AWS variables, files and roles. */
export interface ConnectionOptions {
  /** The URL of a store other than AWS, such as MinIO or R2. */
  endpoint?: string;
  /** The bucket's region. If none is set anywhere, the bucket is asked. */
  region?: string;
  /** A profile in the AWS configuration files. */
  profile?: string;
  /** Keys to use instead of the AWS credential chain. */
  credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
  /** How long S3 may keep failing before a call gives up. Default 30,000. */
  timeoutMs?: number;
  /** How the objects that are written are encrypted. The default is the bucket's, or with `kmsKeyId` `aws:kms`. */
  serverSideEncryption?: 'AES256' | 'aws:kms' | 'aws:kms:dsse';
  /** The ID, ARN or alias of the KMS key for the objects that are written. */
  kmsKeyId?: string;
  /** The storage class of the objects that are written, such as `INTELLIGENT_TIERING`. */
  storageClass?: string;
}

/** The options of {@link s3Mirror}. */
export interface MirrorOptions extends ConnectionOptions {
  /** The time between syncs. Default 30,000. */
  intervalMs?: number;
  /** File names, such as `manifest.json`, that go up only after all else in their folder. */
  last?: readonly string[];
  /** Leaves out the files and folders whose path starts with one of these, such as `cache/`. */
  exclude?: readonly string[];
  /**
   * The longest that a sync or close may take, even while it makes progress. Default 15 minutes.
   */
  deadlineMs?: number;
}

/** How far a transfer has come. */
export interface Progress {
  /** The files that were sent or fetched, whole or in part. */
  files: number;
  /** The bytes that were sent or fetched. */
  bytes: number;
  /** The bytes known so far to need sending or fetching. */
  totalBytes: number;
}

/** What a transfer did. */
export interface TransferSummary extends Omit<Progress, 'totalBytes'> {
  /** What the user should know, such as where an earlier version of a file was kept. */
  notes: string[];
}

/** A file in the bucket, its segments taken together. */
export interface ListedFile {
  /** The path below the prefix, with `/` between names. */
  path: string;
  /** The size in bytes. */
  size: number;
}

/** What {@link push} and {@link pull} both take. */
export interface TransferOptions extends ConnectionOptions {
  /** Called whenever the transfer advances. */
  onProgress?: (progress: Progress) => void;
  /** Cancels the transfer. With `watch`, it asks for a last sync instead. */
  signal?: AbortSignal;
}

/** The options of {@link push}. */
export interface PushOptions extends TransferOptions, Omit<MirrorOptions, 'deadlineMs'> {
  /** Keeps syncing every `intervalMs` until `signal` aborts. */
  watch?: boolean;
  /**
   * Receives the errors that do not end the push, once for each cause. With `watch`, the default is
   * a warning.
   */
  onError?: (error: Error) => void;
}

/** The options of {@link pull}. */
export interface PullOptions extends TransferOptions {
  /** Chooses files by their path below the prefix, with `/` between names. Default: all. */
  include?: (relativePath: string) => boolean;
}

type Filled<Options, Name extends keyof Options> = Options & Required<Pick<Options, Name>>;
export type ConnectionSettings = Filled<ConnectionOptions, 'timeoutMs'>;
export type MirrorSettings = Filled<
  MirrorOptions,
  'timeoutMs' | 'intervalMs' | 'last' | 'exclude' | 'deadlineMs'
>;
export type PushSettings = Filled<PushOptions, 'timeoutMs' | 'intervalMs' | 'last' | 'exclude'>;
export type PullSettings = Filled<PullOptions, 'timeoutMs'>;

/** The longest delay that a timer can hold. */
const milliseconds = integer(1, 2 ** 31 - 1);

const connection = {
  endpoint: v.optional(
    v.pipe(
      v.string(),
      v.check(
        (url) => /^https?:\/\//i.test(url) && URL.canParse(url),
        'a URL that starts with http:// or https://',
      ),
    ),
  ),
  region: v.optional(v.pipe(v.string(), v.regex(/^[\w-]+$/, 'a name such as us-east-1'))),
  profile: v.optional(v.pipe(v.string(), v.nonEmpty('a name'))),
  credentials: v.optional(
    v.object({
      accessKeyId: v.string(),
      secretAccessKey: v.string(),
      sessionToken: v.optional(v.string()),
    }),
  ),
  timeoutMs: v.optional(milliseconds, 30_000),
  serverSideEncryption: v.optional(
    v.pipe(
      v.string(),
      v.transform((name) => (/^aes/i.test(name) ? name.toUpperCase() : name.toLowerCase())),
      v.picklist(['AES256', 'aws:kms', 'aws:kms:dsse']),
    ),
  ),
  kmsKeyId: v.optional(v.pipe(v.string(), v.regex(/^[!-~]+$/, 'the ID, ARN or alias of a key'))),
  // Each store has classes of its own, so it is left to refuse the ones that it does not know.
  storageClass: v.optional(
    v.pipe(
      v.string(),
      v.toUpperCase(),
      v.regex(/^\w+$/, 'a name such as STANDARD_IA'),
      v.check(
        (name) => name !== 'GLACIER' && name !== 'DEEP_ARCHIVE',
        'a class that can be read without a restore (a lifecycle rule can archive a finished run)',
      ),
    ),
  ),
};
const upload = {
  intervalMs: v.optional(milliseconds, 30_000),
  last: v.optional(
    v.array(v.pipe(v.string(), v.regex(/^[^/]+$/, 'a file name without a folder'))),
    [],
  ),
  exclude: v.optional(v.array(v.pipe(v.string(), v.nonEmpty('the start of a path'))), []),
};
const transfer = {
  onProgress: v.optional(callback<(progress: Progress) => void>()),
  signal: v.optional(v.instance(AbortSignal)),
};

export function listSettings(options: unknown): ConnectionSettings {
  return parse('list', connection, options);
}

export function mirrorSettings(options: unknown): MirrorSettings {
  const deadlineMs = v.optional(milliseconds, 15 * 60_000);
  return parse('s3Mirror', { ...connection, ...upload, deadlineMs }, options);
}

export function pushSettings(options: unknown): PushSettings {
  const watch = v.optional(v.boolean());
  const onError = v.optional(callback<(error: Error) => void>());
  return parse('push', { ...connection, ...upload, ...transfer, watch, onError }, options);
}

export function pullSettings(options: unknown): PullSettings {
  const include = v.optional(callback<(relativePath: string) => boolean>());
  return parse('pull', { ...connection, ...transfer, include }, options);
}

function parse<Entries extends v.ObjectEntries>(
  owner: string,
  entries: Entries,
  options: unknown,
): v.InferOutput<v.StrictObjectSchema<Entries, undefined>> {
  // The usual message shows the wrong value, which in these two cases would be a secret.
  const { credentials, endpoint } = (options ?? {}) as ConnectionOptions;
  if (!v.is(connection.credentials, credentials)) {
    throw new SidelogError(
      'ERR_INVALID_OPTION',
      `${owner}: the option credentials must hold the strings accessKeyId and secretAccessKey, and may hold sessionToken`,
    );
  }
  if (String(endpoint).includes('@')) {
    throw new SidelogError(
      'ERR_INVALID_OPTION',
      `${owner}: the option endpoint must not hold a user name or password; use credentials`,
    );
  }
  const settings = parseOptions(owner, v.strictObject(entries), options);
  const { serverSideEncryption, kmsKeyId } = settings as ConnectionOptions;
  if (kmsKeyId && serverSideEncryption === 'AES256') {
    throw new SidelogError(
      'ERR_INVALID_OPTION',
      `${owner}: the option kmsKeyId does not go with AES256`,
    );
  }
  return settings;
}
