import * as tf from '@tensorflow/tfjs';
import { withInnerLayers } from '../corrections/layers/inner-layers.js';
import type { WeightSet } from './weights.js';

type Layer = tf.layers.Layer;
/** A field that says whether something is trained. */
type Flag = [holder: object, field: 'trainable' | 'trainable_'];

/** The flags at the start of a run, and at its checkpoint. */
export interface SavedFreezing {
  initial: boolean[];
  current: boolean[];
}

/**
 * The flags that a run changed and did not restore. If the same model goes into a resumed run, as
 * in a retry, they must not be mistaken for the user's own settings.
 */
const leftByRun = new WeakMap<object, boolean>();

/**
 * What is frozen, so that a resumed run has it as hooks left it. Models, layers, their weights and
 * their variables each have a flag, and setting one may or may not set others, so all are kept.
 */
export class Freezing {
  readonly #weights: WeightSet;
  readonly #layers: Layer[];
  readonly #flags: Flag[];
  readonly #initial: boolean[];

  constructor(weights: WeightSet) {
    this.#weights = weights;
    this.#layers = withInnerLayers(weights.models);
    const layerWeights = this.#layers.flatMap((layer) => Reflect.get(layer, '_trainableWeights'));
    this.#flags = [
      ...[...this.#layers, ...layerWeights].map((holder): Flag => [holder, 'trainable_']),
      ...weights.all.map(({ variable }): Flag => [variable, 'trainable']),
    ];
    this.#initial = this.#read();
  }

  save(): SavedFreezing {
    return { initial: this.#initial, current: this.#read() };
  }

  /**
   * Restores the flags, except any that the program now sets differently from before: the user has
   * changed those.
   *
   * @param trainable Whether each weight was trained, which is all that older checkpoints say.
   */
  restore(saved: SavedFreezing | undefined, trainable: boolean[]): void {
    // A `Sequential` builds itself when it is first called, which would overwrite its weights' flags.
    for (const layer of this.#layers)
      if (layer instanceof tf.Sequential && !layer.built && layer.layers.length > 0) layer.build();
    if (saved?.initial.length !== this.#flags.length) {
      this.#restoreByWeight(trainable);
      return;
    }
    for (const [index, [holder, field]] of this.#flags.entries()) {
      const value = this.#initial[index];
      const isUsersChange = value !== saved.initial[index] && value !== leftByRun.get(holder);
      if (!isUsersChange) this.#initial[index] = saved.initial[index];
      Reflect.set(holder, field, isUsersChange ? value : saved.current[index]);
    }
  }

  /** Call it when the run ends. */
  close(): void {
    for (const [index, value] of this.#read().entries()) {
      const [holder] = this.#flags[index];
      if (value === this.#initial[index]) leftByRun.delete(holder);
      else leftByRun.set(holder, value);
    }
  }

  #read(): boolean[] {
    return this.#flags.map(([holder, field]) => Boolean(Reflect.get(holder, field)));
  }

  #restoreByWeight(trainable: boolean[]): void {
    const { all } = this.#weights;
    const now = new Set(this.#weights.trainable());
    if (all.every((weight, index) => now.has(weight) === trainable[index])) return;
    const wanted = new Set<tf.Tensor>(
      all.filter((_, index) => trainable[index]).map(({ variable }) => variable),
    );
    for (const layer of this.#layers) {
      const weights = layer.weights.map((weight) => weight.read());
      if (weights.length > 0) layer.trainable = weights.some((variable) => wanted.has(variable));
    }
    for (const { variable } of all) variable.trainable = wanted.has(variable);
  }
}
