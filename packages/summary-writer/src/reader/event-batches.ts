import type { Event, Metadata, SummaryValue } from '../../generated/events.js';
import { FIXED_TAGS } from '../protocol/tags.js';
import { decodeFile } from './decode-file.js';
import type { KindAndValue, LoggedEvent } from './event-types.js';
import { findRuns, type RunFiles, unreadable } from './find-runs.js';
import { Purges } from './purges.js';
import { fromInt64 } from './tensors.js';
import { readValue } from './values.js';

/** How to read. */
export interface Reading {
  /** Whether to include the points that a resumed run has purged. */
  purged?: boolean;
  /**
   * Receives the error of a file or folder that cannot be read to its end. The others are still
   * read.
   */
  onError: (error: Error) => void;
}

/** The events at a path, a file's chunk at a time. */
export async function* readEventBatches(
  path: string,
  reading: Reading,
): AsyncGenerator<LoggedEvent[]> {
  for await (const run of findRuns(path)) yield* readRun(run, reading);
}

/** The events of one run, a file's chunk at a time. */
export async function* readRun(
  { name: run, files, error }: RunFiles,
  { purged, onError }: Reading,
): AsyncGenerator<LoggedEvent[]> {
  if (error) onError(error);
  const purges = purged ? new Purges() : await Purges.find(files);
  const plugins = new Map<string, Metadata.Plugin.$Properties>();
  const position = { file: 0, offset: 0 };
  let events: LoggedEvent[] = [];

  const add = (event: Event, tag: string, { kind, value }: KindAndValue): void => {
    const step = fromInt64(event.step);
    if (purges.hides(tag, step, position)) return;
    events.push({ run, tag, step, wallTime: event.wallTime, kind, value } as LoggedEvent);
  };
  const visit = (event: Event, offset: number): void => {
    position.offset = offset;
    if (event.graphDef) add(event, FIXED_TAGS.graph, { kind: 'graph', value: event.graphDef });
    for (const entry of (event.summary?.value ?? []) as SummaryValue[]) {
      const { tag, metadata } = entry;
      const plugin = metadata?.plugin ?? (entry.tensor ? plugins.get(tag) : undefined);
      // Only the name is kept: the content is a view that would hold its whole chunk in memory.
      if (plugin && !plugins.has(tag)) plugins.set(tag, { name: plugin.name });
      const found = readValue(entry, plugin);
      if (found) add(event, tag, found);
    }
  };

  for (const [index, file] of files.entries()) {
    position.file = index;
    try {
      for await (const _ of decodeFile(file, visit)) {
        yield events;
        events = [];
      }
    } catch (cause) {
      onError(unreadable(cause));
    }
  }
}
