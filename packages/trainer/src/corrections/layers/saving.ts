// What the layers leave out of their saved form, or save wrongly.
import * as tf from '@tensorflow/tfjs';
import type { MethodChange } from './method-changes.js';
import { warnNotOnStock } from './reports.js';

type Layer = tf.layers.Layer;

export const SAVING: MethodChange[] = [
  {
    classes: [tf.LayersModel],
    method: 'save',
    reason: 'The native package, which takes `file://`, fails if the parent folder is missing',
    run: (stock, model: tf.LayersModel, to: unknown, options: unknown) =>
      stock(model, typeof to === 'string' ? to.replace(/^file:\/\//, '') : to, options),
  },
  {
    classes: ['SeparableConv2D'],
    method: 'getConfig',
    reason: '`depthMultiplier` is not saved, so the weights do not fit on loading',
    run: (stock, layer: { depthMultiplier: number }) => ({
      ...stock<object>(layer),
      depthMultiplier: layer.depthMultiplier,
    }),
  },
  {
    classes: ['DepthwiseConv2D'],
    method: 'getConfig',
    reason: 'The regularizer is saved as the constraint, and loading throws',
    run(stock, layer: { depthwiseConstraint: tf.serialization.Serializable | null }) {
      const constraint = layer.depthwiseConstraint;
      const saved = constraint && {
        className: constraint.getClassName(),
        config: constraint.getConfig(),
      };
      return { ...stock<object>(layer), depthwiseConstraint: saved };
    },
  },
  {
    classes: ['AlphaDropout'],
    method: 'getConfig',
    reason: '`noiseShape` is not saved',
    run: (stock, layer: { noiseShape?: tf.Shape }) => ({
      ...stock<object>(layer),
      noiseShape: layer.noiseShape,
    }),
  },
  {
    classes: ['gelu_new'],
    method: 'apply',
    reason: 'Loading turns the name into `geluNew`, which stock does not know',
    run(stock, activation: object, x: tf.Tensor) {
      warnNotOnStock('gelu_new', 'this activation');
      return stock(activation, x);
    },
  },
  {
    classes: ['Bidirectional'],
    method: 'build',
    reason: 'Stock cannot make the second copy of an `rnn({ cell })`',
    run(stock, wrapper: Layer & { layer: Layer }, shape: unknown) {
      if (wrapper.layer.getClassName() === 'RNN')
        warnNotOnStock(wrapper.name, 'a bidirectional rnn({ cell })');
      return stock(wrapper, shape);
    },
  },
  {
    classes: ['TimeDistributed'],
    method: 'build',
    reason: "The wrapped layer's `weights` option is ignored",
    run(stock, wrapper: { layer: Layer }, shape: unknown) {
      const { layer } = wrapper;
      const weights: tf.Tensor[] | null = layer.built ? null : Reflect.get(layer, 'initialWeights');
      stock(wrapper, shape);
      if (weights) layer.setWeights(weights);
    },
  },
];

/** Lets models with the `gelu_new` activation load. */
export function registerLoadedNames(): void {
  const { classNameMap } = tf.serialization.SerializationMap.getMap();
  classNameMap.geluNew ??= classNameMap.gelu_new;
}
