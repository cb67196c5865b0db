import * as tf from '@tensorflow/tfjs';
import { ELEMENTWISE_MERGES } from './mask-routes.js';
import type { MethodChange } from './method-changes.js';

export const MERGES: MethodChange[] = [
  {
    classes: ELEMENTWISE_MERGES,
    method: 'computeMask',
    reason:
      "The mask gains an axis and leaves out the last input's, so the next recurrent layer throws",
    run(_stock, _layer, _inputs, masks?: (tf.Tensor | null)[]) {
      if (!masks?.[0]) return null;
      const given = masks.filter((mask) => mask != null);
      return tf.tidy(() => given.reduce((all, mask) => tf.logicalAnd(all, mask)));
    },
  },
  {
    classes: ['Concatenate'],
    method: 'mergeFunction',
    reason: 'Every negative axis is taken to be the last',
    run: (_, layer: { axis: number }, inputs: tf.Tensor[]) => tf.concat(inputs, layer.axis),
  },
  {
    classes: ['Concatenate'],
    method: 'getConfig',
    reason: 'Stock would misread an axis below -1 on loading, so it is saved as a positive one',
    run(stock, layer: tf.layers.Layer & { axis: number }) {
      const config = stock<object>(layer);
      const rank = layer.inboundNodes[0]?.inputTensors[0].rank;
      return layer.axis < -1 && rank ? { ...config, axis: layer.axis + rank } : config;
    },
  },
];
