import { type Mode, modeOf } from '@pkg/shared/metrics';
import { isPerformance } from '@pkg/shared/performance-keys';
import type { HParamValue } from '../protocol/jobs.js';
import { readRun } from './event-batches.js';
import type { Outcome } from './event-types.js';
import { findRuns, type RunFiles } from './find-runs.js';

/** One curve of a run. NaN is ignored except as the `last` value, unless every value is NaN. */
export interface MetricSummary {
  last: number;
  lastStep: number;
  min: number;
  max: number;
  /** Which of `min` and `max` is better. Like the next two, it is missing if that is not known. */
  mode?: Mode;
  best?: number;
  /** The first step with the best value. */
  bestStep?: number;
}

/** One run: a folder with event files in it. */
export interface RunSummary {
  /** The folder below the path that was read, with `/` between names; `.` for that path. */
  run: string;
  /** The hyperparameters that were logged last. */
  hparams: Record<string, HParamValue>;
  /** Missing while the run, or a resume of it, has not said how it ended. */
  outcome?: Outcome;
  /** The run's scalars, by tag. Those of a trainer's speed and memory are here only if named. */
  metrics: Record<string, MetricSummary>;
  /** Why a part of the run could not be read. */
  error?: Error;
}

interface Settings {
  purged?: boolean;
  modes?: Readonly<Record<string, Mode>>;
  /** The tags that were asked for. The default is those in `modes`. */
  named?: readonly string[];
}

/**
 * Summarises the runs at a path. A folder in which nothing was logged, such as a sweep's root, is
 * left out.
 */
export async function summarizeRuns(path: string, settings: Settings): Promise<RunSummary[]> {
  const summaries: RunSummary[] = [];
  for await (const run of findRuns(path)) {
    const summary = await summarize(run, settings);
    if (summary) summaries.push(summary);
  }
  return summaries;
}

async function summarize(
  run: RunFiles,
  { purged, modes = {}, named = Object.keys(modes) }: Settings,
): Promise<RunSummary | undefined> {
  const summary: RunSummary = { run: run.name, hparams: {}, metrics: {} };
  const metrics = new Map<string, MetricSummary>();
  let isEmpty = true;
  const onError = (error: Error): void => {
    summary.error ??= error;
  };
  for await (const events of readRun(run, { purged, onError })) {
    for (const event of events) {
      isEmpty = false;
      if (event.kind === 'outcome') summary.outcome = event.value;
      else if (event.kind === 'hparams') summary.hparams = event.value;
      else if (event.kind === 'scalar') {
        const { tag, value, step } = event;
        let metric = metrics.get(tag);
        if (!metric) {
          metric = start(Object.hasOwn(modes, tag) ? modes[tag] : modeOf(tag), step);
          metrics.set(tag, metric);
        }
        add(metric, value, step);
      }
    }
  }
  if (isEmpty && !summary.error) return undefined;
  const wanted = [...metrics].filter(([tag]) => !isPerformance(tag) || named.includes(tag));
  return { ...summary, metrics: Object.fromEntries(wanted) };
}

function start(mode: Mode | undefined, step: number): MetricSummary {
  const empty = { last: Number.NaN, lastStep: step, min: Number.NaN, max: Number.NaN };
  return mode ? { ...empty, mode, best: Number.NaN, bestStep: step } : empty;
}

function add(metric: MetricSummary, value: number, step: number): void {
  metric.last = value;
  metric.lastStep = step;
  if (Number.isNaN(value)) return;
  // Written so that any value replaces the NaN that they start as.
  if (!(metric.min <= value)) metric.min = value;
  if (!(metric.max >= value)) metric.max = value;
  if (metric.mode && metric.best !== metric[metric.mode]) {
    metric.best = value;
    metric.bestStep = step;
  }
}
