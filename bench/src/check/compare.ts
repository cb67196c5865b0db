import { availableParallelism } from 'node:os';
import { runJson } from '../children.js';
import type { Outcome, Report, Result } from './run-cases.js';

/** Float32 sums in another order differ by about this share of the largest element. */
const TOLERANCE = 1e-4;

/** Nearly all of the time goes into compiling, which several processes can share. */
const SHARDS = Math.min(8, Math.ceil(availableParallelism() / 2));

/** The cases in which a reference backend is itself wrong, since the other one agrees with XLA. */
const WRONG_ON: Record<Reference, RegExp> = {
  tensorflow: /^maxPool, rounding up/,
  cpu: /^floorDiv(,|$)|^(avgPool(3d)? same|maxPool3d|resizeNearest).*: gradient|^layer upSampling2d$/,
};

export type Reference = 'tensorflow' | 'cpu';

export interface Comparison {
  /** The number of cases that each reference backend has judged. */
  judged: Record<string, number>;
  /** The cases that no reference backend can run. */
  unjudged: string[];
  /** What is wrong, by case. */
  faults: Record<string, string>;
}

/**
 * Runs the cases on XLA, and compares each with the first of the reference backends that can run it.
 * Each backend has a process of its own, since their libraries clash.
 */
export async function compareCases(references: Reference[], pattern = ''): Promise<Comparison> {
  const run = (backend: string, ...shard: number[]): Promise<Report> =>
    runJson(new URL('./run-cases.js', import.meta.url), [backend, pattern, ...shard.map(String)]);
  const [shards, reports] = await Promise.all([
    Promise.all(Array.from({ length: SHARDS }, (_, shard) => run('xla', shard, SHARDS))),
    Promise.all(references.map((backend) => run(backend))),
  ]);
  const outcomes: Report['outcomes'] = Object.assign({}, ...shards.map((shard) => shard.outcomes));
  const comparison: Comparison = { judged: {}, unjudged: [], faults: {} };
  for (const [name, outcome] of Object.entries(outcomes)) {
    const index = reports.findIndex(
      (report, position) =>
        'results' in report.outcomes[name] && !WRONG_ON[references[position]].test(name),
    );
    if (index < 0) {
      comparison.unjudged.push(name);
      continue;
    }
    const reference = references[index];
    comparison.judged[reference] = (comparison.judged[reference] ?? 0) + 1;
    const fault = faultOf(
      outcome,
      (reports[index].outcomes[name] as { results: Result[] }).results,
    );
    if (fault) comparison.faults[name] = `${fault} on ${reference}`;
  }
  return comparison;
}

function faultOf(outcome: Outcome, expected: Result[]): string | undefined {
  if ('error' in outcome) return `it threw "${outcome.error}", and works`;
  const [got, wanted] = [outcome.results, expected].map((all) =>
    all.map(({ spec }) => spec).join(),
  );
  if (got !== wanted) return `it gave ${got}, against ${wanted}`;
  for (const [index, result] of outcome.results.entries()) {
    const [ours, theirs] = [result, expected[index]].map(({ values }) =>
      values.split(',').map(Number),
    );
    const scale = Math.max(0.01, ...theirs.filter(Number.isFinite).map(Math.abs));
    const at = ours.findIndex(
      (value, each) =>
        !(Object.is(value, theirs[each]) || Math.abs(value - theirs[each]) <= TOLERANCE * scale),
    );
    if (at >= 0) return `element ${at} of result ${index} is ${ours[at]}, against ${theirs[at]}`;
  }
  return undefined;
}
