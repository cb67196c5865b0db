import * as tf from '@tensorflow/tfjs';
import { checkMaskRoutes } from './mask-routes.js';
import type { CallOptions, Inputs, MethodChange } from './method-changes.js';

interface Sequential {
  trainable_: boolean;
  model?: { trainable_: boolean };
}

export const MODELS: MethodChange[] = [
  {
    classes: [tf.LayersModel],
    method: 'call',
    reason:
      "A model writes masks into its caller's options, may give a layer the wrong mask, " +
      'and does not tell its layers that it is frozen',
    run(stock, model: tf.LayersModel, inputs: Inputs, options?: CallOptions) {
      checkMaskRoutes(model);
      const own = model.trainable ? { ...options } : { ...options, isInFrozenModel: true };
      return stock(model, inputs, own);
    },
  },
  {
    classes: [tf.LayersModel],
    method: 'makeTrainFunction',
    reason: '`fit` runs the layers without `call`, and may give them the wrong mask too',
    run(stock, model: tf.LayersModel) {
      checkMaskRoutes(model);
      return stock(model);
    },
  },
  {
    classes: [tf.Sequential],
    method: 'call',
    reason: 'Its inner model keeps the `trainable` flag that it had when it was built',
    run(stock, sequential: Sequential, inputs: Inputs, options?: CallOptions) {
      if (sequential.model) sequential.model.trainable_ = sequential.trainable_;
      return stock(sequential, inputs, options);
    },
  },
];
