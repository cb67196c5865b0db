import { LRUCache } from 'lru-cache';
import type { Device } from '../backend/device.js';
import type { Graph } from '../backend/graph.js';

/** A cache holds up to this many graphs, such as one for each batch shape. */
export const MAX_GRAPHS = 64;
/** It holds fewer if they are long, as those of a recurrent layer are, but never fewer than this. */
const MIN_GRAPHS = 8;
/** Each instruction costs some hundred bytes. */
const MAX_INSTRUCTIONS = 150_000;

/** A cache that keeps what was used last. Each entry has the {@link lengthOf} its graph. */
export function graphCache<Entry extends { length: number }>(
  dispose?: (entry: Entry) => void,
): LRUCache<string, Entry> {
  return new LRUCache<string, Entry>({
    max: MAX_GRAPHS,
    maxSize: MAX_INSTRUCTIONS,
    sizeCalculation: ({ length }) => Math.min(length + 1, MAX_INSTRUCTIONS / MIN_GRAPHS),
    dispose,
  });
}

/**
 * The number of instructions in a graph and in the graphs inside it. On XLA it counts as none,
 * since a program that is forgotten takes long to compile again.
 */
export function lengthOf({ instructions }: Graph, device: Device): number {
  if (!device.isSynchronous) return 0;
  let length = instructions.length;
  for (const each of instructions)
    if (each.kind === 'op' && each.op.kind === 'graph') length += lengthOf(each.op.graph, device);
  return length;
}
