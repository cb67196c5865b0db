import { LRUCache } from 'lru-cache';
import type { Node } from '../value.js';

/** A sequence with more distinct ops than this is always worth its own program. */
const MAX_KINDS = 16;
/** An op is familiar once it has been in this many different sequences. */
const MIN_SEQUENCES = 2;

/**
 * Notices a few ops that keep coming in new orders, as from a `tf.data` pipeline that shuffles or
 * flips its examples. A program for each order would be compiled and never used again.
 */
export class Reorderings {
  readonly #knownKeys = new LRUCache<string, true>({ max: 256 });
  /** For each op, the number of different sequences that it has been in. */
  readonly #sequences = new LRUCache<number, number>({ max: 1024 });

  /** Whether the nodes, whose graph has this key, are familiar ops in an order that is new. */
  isReordering(nodes: readonly Node[], key: string): boolean {
    if (nodes.length === 1 || this.#knownKeys.get(key)) return false;
    const kinds = [...new Set(nodes.map(({ op }) => op.id))];
    if (kinds.length > MAX_KINDS) return false;
    this.#knownKeys.set(key, true);
    const counts = kinds.map((id) => this.#sequences.get(id) ?? 0);
    for (const [index, id] of kinds.entries()) this.#sequences.set(id, counts[index] + 1);
    return counts.every((count) => count >= MIN_SEQUENCES);
  }
}
