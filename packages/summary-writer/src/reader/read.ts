// The readers' public face. Each loads the decoders when it is called, so that a program that only
// logs never loads them on its own thread.
import { fileURLToPath } from 'node:url';
import type { Mode } from '@pkg/shared/metrics';
import { parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import { invalid } from '../input/checks.js';
import type { LoggedEvent } from './event-types.js';
import type { RunSummary } from './run-summary.js';

/** The options of {@link readEvents}. */
export interface ReadOptions {
  /** Also gives the points that TensorBoard hides because a resumed run went back over them. */
  purged?: boolean;
}

/** The options of {@link readRuns}. */
export interface ReadRunsOptions extends ReadOptions {
  /** Which end of a metric is its best, by tag. Usual names, such as `loss` and `mAP`, need none. */
  modes?: Readonly<Record<string, Mode>>;
}

/**
 * Streams what was logged to an event file or a directory tree, by this package or any other
 * writer: run by run, in the order written. A truncated last record ends a file quietly.
 *
 * @throws `ERR_CORRUPT_RECORD` or `ERR_UNREADABLE` for the first file that could not be read to its
 * end, after all the events that could be read.
 */
export async function* readEvents(
  path: string | URL,
  options: ReadOptions = {},
): AsyncGenerator<LoggedEvent, void> {
  const { purged } = parseOptions('readEvents', v.strictObject(readEntries), options);
  const { readEventBatches } = await import('./event-batches.js');
  const errors: Error[] = [];
  const onError = (error: Error): void => void errors.push(error);
  for await (const events of readEventBatches(toPath(path), { purged, onError })) {
    for (let i = 0; i < events.length; i++) yield events[i];
  }
  if (errors.length > 0) throw errors[0];
}

/**
 * Gives one row for each run in a directory tree: its hyperparameters, its outcome, and each
 * metric's best and last value. A damaged run has what could be read of it, and an `error`.
 */
export async function readRuns(
  path: string | URL,
  options: ReadRunsOptions = {},
): Promise<RunSummary[]> {
  const modes = v.optional(v.record(v.string(), v.picklist(['min', 'max'])));
  const settings = parseOptions('readRuns', v.strictObject({ ...readEntries, modes }), options);
  return (await import('./run-summary.js')).summarizeRuns(toPath(path), settings);
}

const readEntries = { purged: v.optional(v.boolean()) };

function toPath(path: unknown): string {
  if (typeof path !== 'string' && !(path instanceof URL))
    throw invalid('the path', 'a string or a file: URL', path);
  return /^file:/i.test(String(path)) ? fileURLToPath(path) : String(path);
}
