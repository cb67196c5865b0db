// Decides which recordings are kept, and for how long.
import * as tf from '@tensorflow/tfjs';
import { graphCache } from '../graph-cache.js';
import { Guard, type GuardRules } from './guard.js';

/**
 * A recording has its object's settings compiled in, so each change of settings costs a compile. An
 * object that goes through more variants than this, such as a dropout layer on a schedule, is no
 * longer recorded. Its numbers are then inputs of the program, and cost nothing to change.
 */
const MAX_VARIANTS = 4;

/** Recordings by key. `null` marks a call that cannot be recorded. */
export class Recordings<Entry extends { length: number }> {
  readonly #entries = graphCache<{ entry: Entry | null; length: number }>();

  get(call: string, make: () => Entry | null): Entry | null {
    // One backend's kernels may be missing on another.
    const key = tf.getBackend() + call;
    let known = this.#entries.get(key);
    if (!known) {
      const entry = make();
      known = { entry, length: entry?.length ?? 0 };
      this.#entries.set(key, known);
    }
    return known.entry;
  }
}

/** An object under one set of settings. */
export interface Variant<Entry extends { length: number }> {
  readonly guard: Guard;
  readonly recordings: Recordings<Entry>;
}

/** Keeps the recordings of layers or optimizers, separately for each set of settings. */
export class Variants<Entry extends { length: number }> {
  readonly #rules: GuardRules;
  readonly #byObject = new WeakMap<object, Variant<Entry>[] | 'plain'>();

  constructor(rules: GuardRules) {
    this.#rules = rules;
  }

  /**
   * The variant for the object's present settings, and the tensors that the object holds. Returns
   * `undefined` if the object must run without recording.
   *
   * @param keepsRecording With too many variants, forgets the oldest instead of giving up.
   */
  find(
    object: object,
    keepsRecording = false,
  ): { variant: Variant<Entry>; state: tf.Tensor[] } | undefined {
    const variants = this.#byObject.get(object) ?? [];
    if (variants === 'plain') return undefined;
    for (const variant of variants) {
      const state = variant.guard.check();
      if (state) return variant.guard.isRecordable ? { variant, state } : undefined;
    }
    if (variants.length === MAX_VARIANTS && !keepsRecording) {
      this.#byObject.set(object, 'plain');
      return undefined;
    }
    const variant = { guard: new Guard(object, this.#rules), recordings: new Recordings<Entry>() };
    this.#byObject.set(object, [variant, ...variants].slice(0, MAX_VARIANTS));
    return this.find(object);
  }

  /** Forgets an object whose earlier settings will not come back. */
  forget(object: object): void {
    this.#byObject.delete(object);
  }
}
