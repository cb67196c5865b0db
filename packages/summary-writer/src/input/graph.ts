import { integer, parseOptions } from '@pkg/shared/options';
import { describe } from '@pkg/shared/text';
import * as v from 'valibot';
import type { Contents } from '../protocol/jobs.js';
import { invalid } from './checks.js';
import { toValue } from './hparams.js';

const schema = v.strictObject({
  nodes: v.array(
    v.strictObject({
      name: v.pipe(v.string(), v.nonEmpty('a non-empty string')),
      op: v.string(),
      inputs: v.optional(v.array(v.string())),
      outputShapes: v.optional(v.array(v.array(v.nullable(integer(-1))))),
      attributes: v.optional(v.record(v.string(), v.pipe(v.unknown(), v.transform(toValue)))),
    }),
  ),
});

/** Reads a graph, whose names must be unique and whose edges must lead somewhere. */
export function toGraph(input: unknown): Contents['graph'] {
  const { nodes } = parseOptions('bad input', schema, { nodes: input });
  const names = new Set<string>();
  for (const { name } of nodes) {
    if (names.has(name)) throw invalid("a node's name", 'unique', name);
    names.add(name);
  }
  for (const { name, inputs } of nodes) {
    const loose = inputs?.find((from) => !names.has(from) && !names.has(from.replace(/:\d+$/, '')));
    if (loose !== undefined)
      throw invalid(`each input of ${describe(name)}`, "a node's name", loose);
  }
  return { nodes };
}
