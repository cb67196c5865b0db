import { messageOf } from '@pkg/shared/errors';
import { corruptRecord, readRecordBatches } from '@pkg/shared/event-files';
import { FOOTER_BYTES, HEADER_BYTES } from '@pkg/shared/records';
import protobuf from 'protobufjs/minimal.js';
import { Event, type Metadata, type SummaryValue } from '../../generated/events.js';
import { FIXED_TAGS } from '../protocol/tags.js';
import type { LoggedEvent } from './event-types.js';
import { findRuns } from './find-runs.js';
import { fromInt64 } from './tensors.js';
import { readValue } from './values.js';

type Plugins = Map<string, Metadata.Plugin.$Properties>;

/** The events at a path, a file's chunk at a time. */
export async function* readEventBatches(path: string): AsyncGenerator<LoggedEvent[]> {
  for await (const { name, files } of findRuns(path)) {
    const plugins: Plugins = new Map();
    for (const file of files) yield* readFile(file, name, plugins);
  }
}

async function* readFile(
  file: string,
  run: string,
  plugins: Plugins,
): AsyncGenerator<LoggedEvent[]> {
  for await (const { offset, bytes, ends } of readRecordBatches(file)) {
    const reader = protobuf.Reader.create(bytes);
    const events: LoggedEvent[] = [];
    let start = 0;
    try {
      for (const end of ends) {
        reader.pos = start + HEADER_BYTES;
        collect(Event.decode(reader, end - FOOTER_BYTES - reader.pos), run, plugins, events);
        start = end;
      }
    } catch (error) {
      yield events;
      throw corruptRecord(file, offset + start, `is not an event (${messageOf(error)})`);
    }
    yield events;
  }
}

function collect(event: Event, run: string, plugins: Plugins, events: LoggedEvent[]): void {
  const { wallTime, summary, graphDef } = event;
  const step = fromInt64(event.step);
  if (graphDef)
    events.push({ run, tag: FIXED_TAGS.graph, step, wallTime, kind: 'graph', value: graphDef });
  for (const entry of (summary?.value ?? []) as SummaryValue[]) {
    const { tag, metadata } = entry;
    const plugin = metadata?.plugin ?? (entry.tensor ? plugins.get(tag) : undefined);
    // Only the name is kept: the content is a view that would hold its whole chunk in memory.
    if (plugin && !plugins.has(tag)) plugins.set(tag, { name: plugin.name });
    const found = readValue(entry, plugin);
    if (found)
      events.push({
        run,
        tag,
        step,
        wallTime,
        kind: found.kind,
        value: found.value,
      } as LoggedEvent);
  }
}
