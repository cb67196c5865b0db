import type * as tf from '@tensorflow/tfjs';
import { type CallOptions, firstOf, type Inputs, type MethodChange } from './method-changes.js';
import { refusal, warnNotOnStock } from './reports.js';

type Layer = tf.layers.Layer;

interface ImageLayer extends Layer {
  height: number;
  width: number;
}

export const PREPROCESSING: MethodChange[] = [
  {
    classes: ['Resizing'],
    method: 'computeOutputShape',
    reason: 'The batch axis is left out',
    run: (_, { height, width }: ImageLayer, shape: tf.Shape) =>
      shape.with(-3, height).with(-2, width),
  },
  {
    classes: ['Resizing', 'CenterCrop'],
    method: 'call',
    reason: 'Resizing throws in a model, which passes the input in a list',
    run(stock, layer: ImageLayer, inputs: Inputs, options: CallOptions) {
      const x = firstOf(inputs);
      const [height, width] = x.shape.slice(-3);
      const resizes =
        layer.getClassName() === 'Resizing' || height < layer.height || width < layer.width;
      if (resizes && Array.isArray(inputs)) warnNotOnStock(layer.name, 'resizing inside a model');
      return stock(layer, x, options);
    },
  },
  {
    classes: ['CenterCrop', 'CategoryEncoding'],
    method: 'computeOutputShape',
    reason: "The input's shape is overwritten with the output's",
    run: (stock, layer: Layer, shape: tf.Shape) => stock(layer, [...shape]),
  },
  {
    classes: ['CenterCrop', 'CategoryEncoding'],
    method: 'call',
    reason: "Stock will overwrite the model's input shape on loading, and then reject its inputs",
    run(stock, layer: Layer, ...args: unknown[]) {
      if (layer.inboundNodes[0]?.inboundLayers[0].getClassName() === 'InputLayer')
        warnNotOnStock(layer.name, `${layer.getClassName()} as the first layer`);
      return stock(layer, ...args);
    },
  },
  {
    classes: ['RandomWidth'],
    method: 'call',
    reason: 'It stretches images in validation too',
    run: (stock, layer: Layer, inputs: Inputs, options: CallOptions) =>
      options.training === false ? firstOf(inputs) : stock(layer, inputs, options),
  },
  {
    classes: ['RandomWidth'],
    method: 'computeOutputShape',
    reason: 'In a model it has a wrong shape, and would stay random in prediction',
    run(_, layer: Layer) {
      throw refusal(
        layer.name,
        'randomWidth cannot be part of a model, since TensorFlow.js would run it in prediction ' +
          'too. Apply it to the batch before the model',
      );
    },
  },
];
