import * as tf from '@tensorflow/tfjs';
import { canFuse, FusedKernel } from '../fused-kernels.js';
import { isLeadingBroadcast, runKernel } from '../shapes.js';
import {
  type CallOptions,
  firstOf,
  type Inputs,
  type MethodChange,
  withFields,
} from './method-changes.js';
import { refusal, warnNotOnStock } from './reports.js';

interface Softmax extends tf.layers.Layer {
  axis: number | number[];
  /**
   * Added by the corrections to layers made after them. On those, an axis of 1 was the user's
   * choice, and not the stock default.
   */
  hasChosenAxis?: boolean;
}

export const ACTIVATIONS: MethodChange[] = [
  {
    classes: ['Softmax'],
    method: 'call',
    reason: 'Any axis but the last throws',
    run(stock, layer: Softmax, inputs: Inputs, options: CallOptions) {
      const { rank } = firstOf(inputs);
      const [axis, ...others] = [layer.axis].flat();
      if (others.length > 0 || axis === -1 || axis === rank - 1)
        return stock(layer, inputs, options);
      if (layer.axis === 1 && !layer.hasChosenAxis) {
        throw refusal(
          layer.name,
          'TensorFlow.js makes 1 the default axis, and documents -1. ' +
            `Give axis: -1 for the last axis, or axis: ${1 - rank} for axis 1`,
        );
      }
      warnNotOnStock(layer.name, 'softmax on another axis than the last');
      const softmax = (x: tf.Tensor): tf.Tensor => {
        // Swapping two axes is its own inverse.
        const swap = [...x.shape.keys()].with(axis, rank - 1).with(-1, (axis + rank) % rank);
        return tf.transpose(tf.softmax(tf.transpose(x, swap)), swap);
      };
      return stock(withFields(layer, { softmax }), inputs, options);
    },
  },
  {
    classes: ['Softmax'],
    method: 'call',
    reason: "In a model it is handed an earlier sequence's mask, and throws on its shape",
    run(stock, layer: Softmax, inputs: Inputs, options: CallOptions) {
      const { mask } = options;
      if (!mask || !Array.isArray(inputs) || tf.util.arraysEqual(mask.shape, inputs[0].shape))
        return stock(layer, inputs, options);
      warnNotOnStock(layer.name, 'a softmax layer after a mask');
      return stock(layer, inputs, { ...options, mask: null });
    },
  },
  {
    classes: ['ReLU'],
    method: 'call',
    reason: 'For speed: with `maxValue` it is two ops, each with a gradient',
    run(stock, layer: { maxValue?: number }, inputs: Inputs, options: CallOptions) {
      const [x, max] = [firstOf(inputs), layer.maxValue ?? 0];
      return max > 0 && x.dtype === 'float32' && canFuse(FusedKernel.boundedRelu, Infinity)
        ? runKernel(FusedKernel.boundedRelu, { x }, { max })
        : stock(layer, inputs, options);
    },
  },
  {
    classes: ['PReLU'],
    method: 'call',
    reason: 'The stock WASM kernel can repeat the slopes only along leading axes',
    run(
      stock,
      layer: tf.layers.Layer & { alpha: tf.LayerVariable },
      inputs: Inputs,
      options: CallOptions,
    ) {
      if (!isLeadingBroadcast(layer.alpha.shape as number[], firstOf(inputs).shape)) {
        const outcome = "will predict wrongly on stock TensorFlow.js's WASM backend";
        warnNotOnStock(
          layer.name,
          'prelu with a shared axis after one that is not shared',
          outcome,
        );
      }
      return stock(layer, inputs, options);
    },
  },
  {
    classes: ['ELU'],
    method: 'call',
    reason: 'Only an alpha of 1 is implemented',
    run(stock, layer: tf.layers.Layer & { alpha: number }, inputs: Inputs, options: CallOptions) {
      if (layer.alpha === 1) return stock(layer, inputs, options);
      warnNotOnStock(layer.name, 'elu with another alpha than 1');
      const x = firstOf(inputs);
      return tf.tidy(() =>
        tf.add(tf.mul(tf.elu(x), layer.alpha), tf.mul(tf.relu(x), 1 - layer.alpha)),
      );
    },
  },
];
