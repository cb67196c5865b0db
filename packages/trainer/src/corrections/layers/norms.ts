import * as tf from '@tensorflow/tfjs';
import {
  type CallOptions,
  firstOf,
  type Inputs,
  type MethodChange,
  withFields,
} from './method-changes.js';
import { warnNotOnStock } from './reports.js';

interface Norm<Axis> extends tf.layers.Layer {
  axis: Axis;
  epsilon: number;
  gamma?: tf.LayerVariable | null;
  beta?: tf.LayerVariable | null;
}

/** The highest rank that the stock norms accept. */
const MAX_RANK = 4;
/** Stands in for a missing `gamma` or `beta`. */
const NO_WEIGHT = { read: (): undefined => undefined };

export const NORMS: MethodChange[] = [
  {
    classes: ['BatchNormalization'],
    method: 'call',
    reason: 'Training throws without `scale` or `center`',
    run(stock, layer: Norm<number>, inputs: Inputs, options: CallOptions) {
      if (layer.gamma && layer.beta) return stock(layer, inputs, options);
      const weights = { gamma: layer.gamma ?? NO_WEIGHT, beta: layer.beta ?? NO_WEIGHT };
      return stock(withFields(layer, weights), inputs, options);
    },
  },
  {
    classes: ['BatchNormalization'],
    method: 'call',
    reason: 'The stock CPU and WASM kernels apply the statistics along the last axis only',
    run(stock, layer: Norm<number>, inputs: Inputs, options: CallOptions) {
      const { shape } = firstOf(inputs);
      if (
        shape
          .slice(layer.axis)
          .slice(1)
          .some((size) => size > 1)
      ) {
        const outcome = "will predict wrongly on stock TensorFlow.js's CPU and WASM backends";
        warnNotOnStock(layer.name, 'batch normalization on another axis than the last', outcome);
      }
      return stock(layer, inputs, options);
    },
  },
  {
    classes: ['BatchNormalization'],
    method: 'call',
    reason: 'A rank above 4 throws',
    run(stock, layer: Norm<number>, inputs: Inputs, options: CallOptions) {
      const x = firstOf(inputs);
      if (x.rank <= MAX_RANK) return stock(layer, inputs, options);
      warnNotOnStock(layer.name, 'batch normalization above rank 4');
      const axis = (layer.axis + x.rank) % x.rank;
      const after = tf.util.sizeFromShape(x.shape.slice(axis + 1));
      const shape = after === 1 ? [-1, x.shape[axis]] : [-1, x.shape[axis], after];
      return tf.tidy(() =>
        tf.reshape(stock(withFields(layer, { axis: 1 }), tf.reshape(x, shape), options), x.shape),
      );
    },
  },
  {
    classes: ['BatchNormalization'],
    method: 'call',
    reason: "A frozen layer uses the batch's statistics, and goes on changing its own",
    run(stock, layer: Norm<number>, inputs: Inputs, options: CallOptions) {
      // Freezing a model sets the flags of its layers' weights, and not those of the layers.
      const weights = [layer.gamma, layer.beta].filter((weight) => weight != null);
      const isFrozen =
        !layer.trainable ||
        options.isInFrozenModel ||
        (weights.length > 0 && weights.every(({ trainable }) => !trainable));
      return stock(layer, inputs, isFrozen ? { ...options, training: false } : options);
    },
  },
  {
    classes: ['LayerNormalization'],
    method: 'call',
    reason: 'A rank above 4 throws',
    run(stock, layer: Norm<number[]>, inputs: Inputs, options: CallOptions) {
      const x = firstOf(inputs);
      if (x.rank <= MAX_RANK) return stock(layer, inputs, options);
      warnNotOnStock(layer.name, 'layer normalization above rank 4');
      const shape = x.shape.map((size, axis) => (layer.axis.includes(axis) ? size : 1));
      return tf.tidy(() => {
        const { mean, variance } = tf.moments(x, layer.axis, true);
        let y = tf.mul(tf.sub(x, mean), tf.rsqrt(tf.add(variance, layer.epsilon)));
        if (layer.gamma) y = tf.mul(y, tf.reshape(layer.gamma.read(), shape));
        return layer.beta ? tf.add(y, tf.reshape(layer.beta.read(), shape)) : y;
      });
    },
  },
];
