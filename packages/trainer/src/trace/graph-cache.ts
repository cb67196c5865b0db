import { LRUCache } from 'lru-cache';
import type { Device } from '../backend/device.js';
import type { Graph } from '../backend/graph.js';

/** A cache holds up to this many graphs, such as one for each batch shape. */
export const MAX_GRAPHS = 64;
/**
 * A cache holds fewer graphs if they are long, as a recurrent layer's are, but at least this many.
 */
const MIN_GRAPHS = 8;
/** The limit for all graphs in a cache together. Each instruction takes a few hundred bytes. */
const MAX_INSTRUCTIONS = 150_000;

/** An LRU cache. An entry's `length` is the {@link lengthOf} its graph. */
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
 * The number of instructions in a graph and in the graphs inside it. On XLA it is 0, so that long
 * programs are not evicted early: they take long to compile again.
 */
export function lengthOf({ instructions }: Graph, device: Device): number {
  if (!device.isSynchronous) return 0;
  let length = instructions.length;
  for (const each of instructions)
    if (each.kind === 'op' && each.op.kind === 'graph') length += lengthOf(each.op.graph, device);
  return length;
}
