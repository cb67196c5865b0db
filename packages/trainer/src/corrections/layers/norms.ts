import * as tf from '@tensorflow/tfjs';
import { canFuse, FusedKernel } from '../fused-kernels.js';
import { runKernel } from '../shapes.js';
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

interface BatchNorm extends Norm<number> {
  momentum: number;
  movingMean: tf.LayerVariable;
  movingVariance: tf.LayerVariable;
}

/** The highest rank that the stock norms accept. */
const MAX_RANK = 4;
/** Stands in for a missing `gamma` or `beta`. */
const NO_WEIGHT = { read: (): undefined => undefined };

export const NORMS: MethodChange[] = [
  {
    classes: ['BatchNormalization'],
    method: 'call',
    reason: 'For speed: with its gradient, it passes over the activations some fifteen times',
    run(stock, layer: BatchNorm, inputs: Inputs, options: CallOptions) {
      const x = firstOf(inputs);
      const isPlain = (layer.axis + 1) % x.rank === 0 && x.dtype === 'float32' && x.size > 0;
      return options.training && isPlain && canFuse(FusedKernel.normalizeBatch, 1)
        ? tf.tidy(() => normalizeBatch(layer, x))
        : stock(layer, inputs, options);
    },
  },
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
    reason: 'A rank above 4 throws, and the statistics and weights are tiled to the full size',
    run(_, layer: Norm<number[]>, inputs: Inputs) {
      const x = firstOf(inputs);
      if (x.rank > MAX_RANK) warnNotOnStock(layer.name, 'layer normalization above rank 4');
      const shape = x.shape.map((size, axis) => (layer.axis.includes(axis) ? size : 1));
      return tf.tidy(() => {
        const centred = tf.sub(x, tf.mean(x, layer.axis, true));
        const variance = tf.mean(tf.square(centred), layer.axis, true);
        let y = tf.mul(centred, tf.rsqrt(tf.add(variance, layer.epsilon)));
        if (layer.gamma) y = tf.mul(y, tf.reshape(layer.gamma.read(), shape));
        return layer.beta ? tf.add(y, tf.reshape(layer.beta.read(), shape)) : y;
      });
    },
  },
];

/** Normalises with the batch's own statistics, and moves the layer's towards them. */
function normalizeBatch(layer: BatchNorm, x: tf.Tensor): tf.Tensor {
  const shape = x.shape.slice(-1);
  const scale = layer.gamma?.read() ?? tf.fill(shape, 1);
  const offset = layer.beta?.read() ?? tf.fill(shape, 0);
  const attrs = { epsilon: layer.epsilon };
  const [y, ...statistics] = [
    runKernel(FusedKernel.normalizeBatch, { x, scale, offset }, attrs),
  ].flat();
  for (const [index, moving] of [layer.movingMean, layer.movingVariance].entries()) {
    const change = tf.mul(tf.sub(moving.read(), statistics[index]), 1 - layer.momentum);
    moving.write(tf.sub(moving.read(), change));
  }
  return y;
}
