import type { AnyContext } from '../runner/context.js';

/**
 * What a hook has collected for each validation set, by the set's name. A lone set's key is
 * undefined.
 */
export type PerSet<Part> = Map<string | undefined, Part>;

/** Each set's parts from all ranks, in rank order. A rank may have had no batch of a set. */
export function gatherSets<Part>({ gather }: AnyContext, mine: PerSet<Part>): PerSet<Part[]> {
  const all: PerSet<Part[]> = new Map();
  for (const [set, part] of gather([...mine]).flat()) all.set(set, [...(all.get(set) ?? []), part]);
  return all;
}
