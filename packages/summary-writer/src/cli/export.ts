import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import { stringify } from 'csv-stringify/sync';
import { invalid } from '../input/checks.js';
import { readEventBatches } from '../reader/event-batches.js';
import type { LoggedEvent } from '../reader/event-types.js';
import { tidy } from './numbers.js';

export interface ExportOptions {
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
  { format, tag }: ExportOptions,
): AsyncGenerator<string> {
  if (!Object.hasOwn(FORMATS, format)) throw invalid('the format', 'csv or jsonl', format);
  let { header } = FORMATS[format];
  const unseen = new Set(tag);
  for await (const events of readEventBatches(path)) {
    const chosen = tag ? events.filter((event) => tag.includes(event.tag)) : events;
    if (unseen.size > 0) for (const event of chosen) unseen.delete(event.tag);
    yield header + FORMATS[format].lines(chosen);
    header = '';
  }
  yield header;
  if (unseen.size > 0) {
    const names = [...unseen].map((name) => describe(name)).join(' or ');
    throw new SidelogError('ERR_NOT_FOUND', `No tag is named ${names}; \`inspect\` lists the tags`);
  }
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
    const cell = kind === 'scalar' ? tidy(value) : csvCell(value);
    lines += `${name(run)},${name(tag)},${step},${wallTime},${kind},${cell}\n`;
  }
  return lines;
}

/** Text as one cell. What a spreadsheet would run as a formula gets an apostrophe first. */
function csvCell(value: string | string[] | string[][]): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return stringify([[text]], { eof: false, escape_formulas: true, quoted_match: /\r/ });
}

function jsonLine(event: LoggedEvent): string {
  const value = toJson(event.kind === 'scalar' ? tidy(event.value) : event.value);
  return `${JSON.stringify({ ...event, value })}\n`;
}

/** JSON has no bytes, NaN or infinities, so they become strings: base64 and their names. */
function toJson(value: unknown): unknown {
  if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (Array.isArray(value)) return value.map(toJson);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, toJson(part)]));
}
