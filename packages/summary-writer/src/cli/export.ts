import { invalid } from '../input/checks.js';
import { type Reading, readEventBatches } from '../reader/event-batches.js';
import type { LoggedEvent } from '../reader/event-types.js';
import { csvCell, noSuchTags, toJson } from './formats.js';
import { shortestFloat32 } from './numbers.js';

export interface ExportOptions extends Reading {
  format: string;
  tag?: string[];
}

const FORMATS: Record<string, { header: string; lines: (events: LoggedEvent[]) => string }> = {
  csv: { header: 'run,tag,step,wall_time,kind,value\n', lines: csvLines },
  jsonl: { header: '', lines: (events) => events.map(jsonLine).join('') },
};

/** The text of an export, piece by piece. */
export async function* exportEvents(
  path: string,
  { format, tag, ...reading }: ExportOptions,
): AsyncGenerator<string> {
  if (!Object.hasOwn(FORMATS, format)) throw invalid('the format', 'csv or jsonl', format);
  let { header } = FORMATS[format];
  const unseen = new Set(tag);
  for await (const events of readEventBatches(path, reading)) {
    const chosen = tag ? events.filter((event) => tag.includes(event.tag)) : events;
    if (unseen.size > 0) for (const event of chosen) unseen.delete(event.tag);
    yield header + FORMATS[format].lines(chosen);
    header = '';
  }
  yield header;
  if (unseen.size > 0) throw noSuchTags([...unseen]);
}

function csvLines(events: LoggedEvent[]): string {
  // Runs and tags repeat on every line, and quoting them again would take most of the time.
  const names = new Map<string, string>();
  const name = (text: string): string => {
    if (!names.has(text)) names.set(text, csvCell(text));
    return names.get(text) as string;
  };
  let lines = '';
  for (const { run, tag, step, wallTime, kind, value } of events) {
    if (kind !== 'scalar' && kind !== 'text') continue;
    const cell = kind === 'scalar' ? shortestFloat32(value) : csvCell(value);
    lines += `${name(run)},${name(tag)},${step},${wallTime},${kind},${cell}\n`;
  }
  return lines;
}

function jsonLine(event: LoggedEvent): string {
  const value = toJson(event.kind === 'scalar' ? shortestFloat32(event.value) : event.value);
  return `${JSON.stringify({ ...event, value })}\n`;
}
