import type { Mode } from '@pkg/shared/metrics';
import { printable } from '@pkg/shared/text';
import { invalid } from '../input/checks.js';
import type { HParamValue } from '../protocol/jobs.js';
import type { Reading } from '../reader/event-batches.js';
import { type MetricSummary, type RunSummary, summarizeRuns } from '../reader/run-summary.js';
import { alignedLines, csvCell, noSuchTags, toJson } from './formats.js';
import { shortestFloat32 } from './numbers.js';

export interface RunsOptions extends Reading {
  format: string;
  tag?: string[];
  sort?: string;
  min?: string[];
  max?: string[];
}

type Cell = HParamValue | undefined;

const FORMATS: Record<string, (runs: RunSummary[]) => string[]> = {
  table: (runs) => alignedLines(toRows(runs).map((row) => row.map((cell) => `${cell ?? ''}`))),
  csv: (runs) =>
    toRows(runs).map(
      (row) =>
        `${row.map((cell) => (typeof cell === 'string' ? csvCell(cell) : cell)).join(',')}\n`,
    ),
  jsonl: (runs) =>
    runs.map((run) => `${JSON.stringify(toJson({ ...run, error: run.error?.message }))}\n`),
};

/** One line for each run. */
export async function* listRuns(path: string, options: RunsOptions): AsyncGenerator<string> {
  const { format, tag, sort, min = [], max = [], purged, onError } = options;
  if (!Object.hasOwn(FORMATS, format)) throw invalid('the format', 'table, csv or jsonl', format);
  const modes: Record<string, Mode> = Object.fromEntries([
    ...min.map((name) => [name, 'min']),
    ...max.map((name) => [name, 'max']),
  ]);
  const named = [...(tag ?? []), ...min, ...max, ...(sort === undefined ? [] : [sort])];
  const runs = await summarizeRuns(path, { purged, modes, named });
  for (const { error } of runs) if (error) onError(error);

  const unseen = named.filter((name) => !runs.some(({ metrics }) => own(metrics, name)));
  if (unseen.length > 0) throw noSuchTags([...new Set(unseen)]);
  if (sort !== undefined) sortByBest(runs, sort);
  if (runs.length === 0 && format === 'table') yield `Nothing is logged in ${printable(path)}\n`;
  else yield* FORMATS[format](runs.map((run) => ({ ...run, metrics: shown(run, tag) })));
}

/** The best run comes first, and those without a value last. */
function sortByBest(runs: RunSummary[], tag: string): void {
  const loss = ({ metrics }: RunSummary): number => {
    const metric = own(metrics, tag);
    if (!metric) return Number.POSITIVE_INFINITY;
    if (metric.best === undefined)
      throw invalid('the tag to sort by', 'named in --min or --max too', tag);
    if (Number.isNaN(metric.best)) return Number.POSITIVE_INFINITY;
    return metric.mode === 'min' ? metric.best : -metric.best;
  };
  const losses = new Map(runs.map((run) => [run, loss(run)]));
  runs.sort((a, b) => (losses.get(a) as number) - (losses.get(b) as number) || 0);
}

/** The chosen metrics of a run, in few digits. */
function shown({ metrics }: RunSummary, tags = Object.keys(metrics)): RunSummary['metrics'] {
  const tidied = (metric: MetricSummary): MetricSummary => {
    const { last, min, max, best } = metric;
    return {
      ...metric,
      last: shortestFloat32(last),
      min: shortestFloat32(min),
      max: shortestFloat32(max),
      best: best && shortestFloat32(best),
    };
  };
  return Object.fromEntries(
    tags.filter((tag) => own(metrics, tag)).map((tag) => [tag, tidied(metrics[tag])]),
  );
}

/** A header and a row for each run. A metric has a column for its best value if its mode is known. */
function toRows(runs: RunSummary[]): Cell[][] {
  const names = [...new Set(runs.flatMap(({ hparams }) => Object.keys(hparams)))].sort();
  const metrics = new Map(runs.flatMap((run) => Object.entries(run.metrics)));
  const columns = [...metrics].flatMap(([tag, { mode }]) =>
    (mode ? (['best', 'last'] as const) : (['last'] as const)).map((field) => ({ tag, field })),
  );
  return [
    ['run', 'outcome', ...names, ...columns.map(({ tag, field }) => `${field} ${tag}`)],
    ...runs.map((run) => [
      run.run,
      run.outcome,
      ...names.map((name) => own(run.hparams, name)),
      ...columns.map(({ tag, field }) => own(run.metrics, tag)?.[field]),
    ]),
  ];
}

/**
 * Reads only own properties, because a user's name may be one that every object inherits, such as
 * `constructor`.
 */
function own<Value>(record: Record<string, Value>, name: string): Value | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}
