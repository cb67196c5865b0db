// What layers carry from one step to the next besides their weights.
import * as tf from '@tensorflow/tfjs';
import { withInnerLayers } from './inner-layers.js';

interface StateFields {
  /** A stateful recurrent layer's state, once the layer is built. */
  states_?: tf.Tensor[] | null;
  /** How many masks a dropout layer has drawn from its seed. */
  draws?: number;
  seed?: number | null;
}

/** The state of one layer. */
export type LayerState = Pick<StateFields, 'states_' | 'draws'>;

/** Whether a layer's call depends on its earlier calls. */
export function carriesState(layer: object): boolean {
  if (!(layer instanceof tf.layers.Layer)) return false;
  const isSeededDropout =
    /Dropout/.test(layer.getClassName()) && (layer as StateFields).seed != null;
  return isSeededDropout || (layer instanceof tf.layers.RNN && layer.stateful);
}

/** The states of the layers in some models. */
export class LayerStates {
  readonly #layers: (tf.layers.Layer & StateFields)[];

  constructor(models: readonly tf.LayersModel[]) {
    this.#layers = withInnerLayers(models).filter(carriesState);
  }

  /**
   * Returns the current states. Each layer still owns its tensors, and its next call frees them.
   */
  save(): LayerState[] {
    return this.#layers.map(({ states_, draws }) =>
      states_ ? { states_ } : { draws: draws ?? 0 },
    );
  }

  /**
   * Restores saved states, and takes ownership of their tensors. A state whose shape no longer
   * fits, as with another batch size, is dropped.
   */
  restore(saved: readonly LayerState[]): void {
    saved.forEach(({ states_, draws }, index) => {
      const layer: StateFields | undefined = this.#layers[index];
      if (layer && !states_) layer.draws = draws;
      else if (layer?.states_ && shapesOf(layer.states_) === shapesOf(states_)) {
        tf.dispose(layer.states_);
        layer.states_ = states_;
      } else tf.dispose(states_ ?? []);
    });
  }

  /** Starts the recurrent layers from zeros, and gives a function that puts their states back. */
  setAside(): () => void {
    const saved = this.save();
    for (const layer of this.#layers) {
      if (layer.states_) layer.states_ = layer.states_.map((state) => tf.keep(tf.zerosLike(state)));
    }
    return () => this.restore(saved);
  }
}

function shapesOf(tensors: tf.Tensor[] | null | undefined): string | undefined {
  return tensors?.map(({ shape }) => shape).join(' ');
}
