import type { IndexBound } from '../backend/graph.js';
import type { Node, Value } from './value.js';

/** A function that is being run on placeholders, to record its ops. */
export interface Trace {
  readonly nodes: Node[];
  /** Values with a lower serial were made before the trace. */
  readonly firstSerial: number;
  /** A placeholder for the seed of each random draw so far. */
  readonly seeds: Value[];
  /** Sentinel numbers, each with an input. A scalar that is made from one becomes that input. */
  readonly standIns: Map<number, Value>;
  /** The placeholders that are used as indices, each with its bound. */
  readonly bounds: [indices: Value, bound: IndexBound][];
}

/** Thrown to abandon a trace, when the function does something that a graph cannot repeat. */
export class Untraceable extends Error {}
