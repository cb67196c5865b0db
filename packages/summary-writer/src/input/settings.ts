// The arguments that say where and how a writer writes.
import { resolve, win32 } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { SidelogError } from '@pkg/shared/errors';
import { isEventFileName } from '@pkg/shared/event-files';
import type { MirrorSpec } from '@pkg/shared/mirror';
import { callback, integer, parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { WriterSettings } from '../protocol/messages.js';
import { realProcess } from '../protocol/process.js';
import { invalid } from './checks.js';

/** The options of `new SummaryWriter()`. */
export interface SummaryWriterOptions {
  /** The run's directory. It is made if need be, and what it holds already is kept. */
  logDir: string | URL;
  /** Where to keep a copy of the directory, such as `s3Mirror('s3://bucket/run')`. */
  mirror?: MirrorSpec;
  /** The longest that logged data waits before it is written to the file. The default is 1,000. */
  flushIntervalMs?: number;
  /** For a resumed run: TensorBoard forgets what earlier runs logged from this step on. */
  purgeStep?: number | bigint;
  /** Receives errors as they happen. The default emits a process warning. */
  onError?: (error: SidelogError) => void;
  /** How much data may wait for the pool before a call blocks. The default is 256 MiB. */
  maxPendingBytes?: number;
  /** How long a renderer may take over one call before it is stopped. The default is 30,000. */
  renderTimeoutMs?: number;
}

/** A writer's checked options. */
export interface Settings {
  /** The part that the sidecar is sent. */
  remote: WriterSettings;
  maxPendingBytes: number;
  onError: (error: SidelogError) => void;
}

const MAX_TIMER_MS = 2 ** 31 - 1;

const schema = v.strictObject({
  logDir: v.pipe(
    v.union([v.string(), v.instance(URL)], 'a path'),
    v.transform((path) => (/^file:/i.test(String(path)) ? fileURLToPath(path) : String(path))),
    v.regex(/^[^\0]+$/, 'a path'),
    v.check((path) => !/^\w{2,}:\/\//.test(path), 'a local path (the mirror option reaches S3)'),
  ),
  mirror: v.optional(
    v.custom<MirrorSpec>(
      (value) => typeof (value as MirrorSpec | null)?.module === 'string',
      "a mirror, such as s3Mirror('s3://bucket/run')",
    ),
  ),
  flushIntervalMs: v.optional(integer(0), 1000),
  purgeStep: v.optional(v.pipe(v.union([v.number(), v.bigint()]), v.transform(Number), integer(0))),
  onError: v.optional(callback<Settings['onError']>()),
  maxPendingBytes: v.optional(integer(1, 2 ** 31), 256 * 2 ** 20),
  renderTimeoutMs: v.optional(integer(1, MAX_TIMER_MS), 30_000),
});

export function toSettings(options: unknown): Settings {
  const {
    logDir,
    mirror,
    onError = warn,
    maxPendingBytes,
    ...rest
  } = parseOptions('SummaryWriter', schema, options);
  const directory = resolve(logDir);
  const target = mirror && { directory, spec: structuredClone(mirror) };
  return { remote: { ...rest, directory, mirror: target }, maxPendingBytes, onError };
}

// `process.emitWarning` waits for the next tick, which a busy or exiting thread never reaches.
function warn(error: Error): void {
  realProcess.emit('warning', error);
}

/** Checks that a path stays below a run's directory, on any system, and joins its names with `/`. */
export function toRelativePath(what: string, path: unknown): string {
  const isRelative = typeof path === 'string' && !win32.isAbsolute(path) && !path.includes('\0');
  const names = isRelative ? path.split(/[/\\]/).filter((name) => name !== '' && name !== '.') : [];
  // TensorBoard would try to read a folder with "tfevents" in its name as a file.
  if (names.length === 0 || names.some((name) => name === '..' || isEventFileName(name))) {
    throw invalid(what, 'a path below the log directory, without "tfevents" in it', path);
  }
  return names.join('/');
}

/** The options of `writer.sync()`. */
export interface SyncOptions {
  /** Files or folders, relative to `logDir`, that you have deleted and the mirror should drop too. */
  remove?: readonly string[];
}

const syncSchema = v.strictObject({ remove: v.optional(v.array(v.string()), []) });

export function toRemovals(options: unknown): string[] {
  const { remove } = parseOptions('sync', syncSchema, options);
  return remove.map((path) => toRelativePath('a path to remove', path));
}
