import { messageOf } from '@pkg/shared/errors';
import type { Binding } from '../backend/native/binding.js';
import { Graph } from './graph.js';
import type { TracedOp } from './trace.js';
import { runEagerly, type Work } from './work.js';

/** Fewer ops than this run sooner one by one than through a session. */
const MIN_OPS = 8;
const MAX_GRAPHS = 32;
/** A graph gives up its place only after this many runs of other work, so they cannot thrash. */
const STALE_AFTER_RUNS = 2000;

interface Kept {
  graph: Graph;
  fetches: string;
  /** The op that its work ends with, which stands for all before it too. */
  last: TracedOp;
  usedAt: number;
}

/** Runs deferred work as a graph where it has one or can make one, and otherwise op by op. */
export class Executor {
  /** Why graphs cannot be trusted, once there is a reason. From then on none is made. */
  doubt: string | undefined;

  readonly #binding: Binding;
  #kept: Kept[] = [];
  #runs = 0;

  constructor(binding: Binding) {
    this.#binding = binding;
  }

  /** Returns the ids of the fetches. */
  run(work: Work): number[] {
    if (work.ops.length < MIN_OPS || this.doubt) return runEagerly(this.#binding, work);
    this.#runs++;
    const last = work.ops[work.ops.length - 1];
    const fetches = work.fetches.join();
    const kept = this.#kept.find((each) => each.last === last && each.fetches === fetches);
    if (kept) {
      kept.usedAt = this.#runs;
      return this.#attempt(() => kept.graph.run(work)) ?? runEagerly(this.#binding, work);
    }

    const results = runEagerly(this.#binding, work);
    if (this.#makeRoom()) {
      this.#attempt(() => {
        const graph = new Graph(this.#binding, work);
        this.#kept.push({ graph, fetches, last, usedAt: this.#runs });
        if (!graph.reproduces(work, results))
          this.doubt = "its graph's result is not the eager one";
      });
    }
    return results;
  }

  /** Frees every graph. */
  clear(): void {
    for (const { graph } of this.#kept.splice(0)) graph.dispose();
  }

  #attempt<T>(action: () => T): T | undefined {
    try {
      return action();
    } catch (error) {
      this.doubt = messageOf(error).split('\n')[0];
      return undefined;
    }
  }

  #makeRoom(): boolean {
    if (this.#kept.length < MAX_GRAPHS) return true;
    const stale = this.#kept.findIndex(({ usedAt }) => this.#runs - usedAt > STALE_AFTER_RUNS);
    if (stale < 0) return false;
    this.#kept.splice(stale, 1)[0].graph.dispose();
    return true;
  }
}
