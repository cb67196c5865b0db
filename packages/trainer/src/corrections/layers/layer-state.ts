// What layers carry from one step to the next besides their weights.
import * as tf from '@tensorflow/tfjs';
import { withInnerLayers } from './inner-layers.js';

interface Carrier {
  /** A stateful recurrent layer's state, once the layer is built. */
  states_?: tf.Tensor[] | null;
  /** How many masks a dropout layer has drawn from its seed. */
  draws?: number;
  seed?: number | null;
}

/** The state of one layer. */
export type LayerState = Pick<Carrier, 'states_' | 'draws'>;

/** Whether a layer's call depends on its earlier calls. */
export function carriesState(layer: object): boolean {
  if (!(layer instanceof tf.layers.Layer)) return false;
  const isSeededDropout = /Dropout/.test(layer.getClassName()) && (layer as Carrier).seed != null;
  return isSeededDropout || (layer instanceof tf.layers.RNN && layer.stateful);
}

/** The states of the layers in some models. */
export class LayerStates {
  readonly #layers: (tf.layers.Layer & Carrier)[];

  constructor(models: readonly tf.LayersModel[]) {
    this.#layers = withInnerLayers(models).filter(carriesState);
  }

  /** The tensors stay the layers', and last until their next call. */
  save(): LayerState[] {
    return this.#layers.map(({ states_, draws }) =>
      states_ ? { states_ } : { draws: draws ?? 0 },
    );
  }

  /** Takes over the tensors. A state that no longer fits, as with another batch size, is dropped. */
  restore(saved: readonly LayerState[]): void {
    saved.forEach(({ states_, draws }, index) => {
      const layer: Carrier | undefined = this.#layers[index];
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
