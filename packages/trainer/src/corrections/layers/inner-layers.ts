import * as tf from '@tensorflow/tfjs';

type Layer = tf.layers.Layer;

/** These layers and all nested in them: a model's layers, a wrapper's layer, an RNN's cells. */
export function withInnerLayers(outer: readonly Layer[]): Layer[] {
  const layers = new Set(outer);
  for (const layer of layers) {
    // A `Sequential` has an inner model too, but only once it has been called.
    const fields = layer instanceof tf.LayersModel ? layer.layers : Object.values(layer).flat();
    for (const field of fields) if (field instanceof tf.layers.Layer) layers.add(field);
  }
  return [...layers];
}
