import type { LRUCache } from 'lru-cache';
import type { Device, Program } from '../../backend/device.js';
import { graphCache, lengthOf, MAX_GRAPHS } from '../graph-cache.js';

/** The number of recent steps to look at. If half of them compiled, shapes are not settling. */
const RECENT_STEPS = 24;

const WARNING =
  'New programs keep being compiled, which is slow. Each new tensor shape needs one, and so does ' +
  'each new slice position or op setting in a step. Pad batches to a few fixed sizes, and pass ' +
  'numbers that change as tensors.';

/** A program that is on the device. */
export interface Compiled extends Pick<Program, 'feeds'> {
  readonly id: number;
  readonly length: number;
}

/** An LRU cache of compiled programs, which warns if compiling never ends. */
export class ProgramCache {
  readonly #device: Device;
  readonly #warn: (line: string) => void;
  readonly #programs: LRUCache<string, Compiled>;
  #compiles = 0;
  /** A bit for each recent step, set if it compiled. */
  #recentSteps = 0;
  #hasWarned = false;

  constructor(device: Device, warn: (line: string) => void) {
    this.#device = device;
    this.#warn = warn;
    this.#programs = graphCache<Compiled>(({ id }) => device.unload(id));
  }

  /** The program with this key. If there is none, compiles the one that `build` returns. */
  get(key: string, isStep: boolean, build: () => Program): Compiled {
    let compiled = this.#programs.get(key);
    if (isStep) this.#recentSteps = (2 * this.#recentSteps + Number(!compiled)) % 2 ** RECENT_STEPS;
    if (compiled === undefined) {
      this.#countCompile();
      const program = build();
      const isWorthStoring = isStep ? !this.#stepsKeepChanging : !this.#hasWarned;
      const id = this.#device.compile(program, isWorthStoring);
      compiled = { id, feeds: program.feeds, length: lengthOf(program.graph, this.#device) };
      this.#programs.set(key, compiled);
    }
    return compiled;
  }

  clear(): void {
    this.#programs.clear();
  }

  /** Starts the counts again for a new run, whose programs are bound to be new. */
  resetCounts(): void {
    this.#compiles = 0;
    this.#recentSteps = 0;
    this.#hasWarned = false;
  }

  get #stepsKeepChanging(): boolean {
    return this.#recentSteps.toString(2).replaceAll('0', '').length >= RECENT_STEPS / 2;
  }

  #countCompile(): void {
    const isEndless = ++this.#compiles > MAX_GRAPHS || this.#stepsKeepChanging;
    if (!isEndless || this.#hasWarned || this.#device.isSynchronous) return;
    this.#hasWarned = true;
    this.#warn(WARNING);
  }
}
