import * as tf from '@tensorflow/tfjs';
import { withInnerLayers } from './inner-layers.js';
import type { MethodChange } from './method-changes.js';

type Layer = tf.layers.Layer;

/** The regularizers of these layers and of the layers nested in them, each listed once. */
export function regularizersOf(layers: readonly Layer[]): (() => tf.Scalar)[] {
  return [...new Set(withInnerLayers(layers).flatMap((layer) => layer.losses))];
}

export const REGULARIZERS: MethodChange[] = [
  {
    classes: [tf.layers.RNN, 'Bidirectional', 'TimeDistributed'],
    method: 'calculateLosses',
    reason: 'The regularizers of cells and of wrapped layers are left out of the loss',
    run: (_, layer: Layer) => regularizersOf([layer]).map((regularizer) => regularizer()),
  },
  {
    classes: [tf.LayersModel],
    method: 'calculateLosses',
    reason: 'A layer that is used twice is penalised twice',
    run: (_, model: tf.LayersModel) => model.layers.flatMap((layer) => layer.calculateLosses()),
  },
];
