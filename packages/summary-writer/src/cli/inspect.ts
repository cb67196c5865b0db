import { printable } from '@pkg/shared/text';
import { type Reading, readEventBatches } from '../reader/event-batches.js';
import type { LoggedEvent } from '../reader/event-types.js';
import { alignedLines } from './formats.js';
import { shortestFloat32 } from './numbers.js';

interface Tally {
  kind: string;
  count: number;
  minStep: number;
  maxStep: number;
  lastScalar?: number;
}

/** A table of tags for each run. */
export async function* inspect(path: string, reading: Reading): AsyncGenerator<string> {
  const runs = new Map<string, Map<string, Tally>>();
  for await (const events of readEventBatches(path, reading)) {
    for (const event of events) {
      if (!runs.has(event.run)) runs.set(event.run, new Map());
      count(runs.get(event.run) as Map<string, Tally>, event);
    }
  }
  if (runs.size === 0) yield `Nothing is logged in ${printable(path)}\n`;
  for (const [run, tags] of runs) yield `run ${printable(run)}\n${table(tags)}\n`;
}

function count(tags: Map<string, Tally>, event: LoggedEvent): void {
  const { tag, step } = event;
  let tally = tags.get(tag);
  if (!tally) {
    const kind = event.kind === 'tensor' ? event.value.plugin || event.kind : event.kind;
    tally = { kind, count: 0, minStep: step, maxStep: step };
    tags.set(tag, tally);
  }
  tally.count++;
  tally.minStep = Math.min(tally.minStep, step);
  tally.maxStep = Math.max(tally.maxStep, step);
  if (event.kind === 'scalar') tally.lastScalar = event.value;
}

// The tag comes last, since no padding lines up text in every script.
function table(tags: Map<string, Tally>): string {
  const rows = [
    ['kind', 'points', 'steps', 'last', 'tag'],
    ...[...tags].map(([tag, { kind, count, minStep, maxStep, lastScalar }]) => [
      kind,
      `${count}`,
      minStep === maxStep ? `${minStep}` : `${minStep}–${maxStep}`,
      lastScalar === undefined ? '' : `${shortestFloat32(lastScalar)}`,
      tag,
    ]),
  ];
  return alignedLines(rows)
    .map((line) => `  ${line}`)
    .join('');
}
