// Every layer of TensorFlow.js, through two training steps and a prediction.
import * as tf from '@tensorflow/tfjs';
import { type Case, type Cases, floats, integers, merge, weightedSum } from './case.js';

const { layers } = tf;
type Build = () => tf.layers.Layer;

const VECTOR = [3, 4];
const SEQUENCE = [3, 5, 4];
const IMAGE = [2, 6, 5, 3];
const VOLUME = [2, 4, 4, 4, 2];
const ACTIVATIONS = `elu hardSigmoid linear relu relu6 selu sigmoid softmax softplus softsign tanh
  swish mish gelu gelu_new logSoftmax`.split(/\s+/);

/** Gives the layer's outputs, its weights after two updates, and the gradients of its inputs. */
function train(build: Build, inputs: () => tf.Variable[]): Case {
  return () => {
    const layer = build();
    const xs = inputs();
    const apply = (training: boolean): tf.Tensor[] =>
      [layer.apply(xs.length > 1 ? xs : xs[0], { training })].flat() as tf.Tensor[];
    const before = apply(false);
    const optimizer = tf.train.sgd(0.1);
    const weights = layer.trainableWeights.map((weight) => weight.read() as tf.Variable);
    const variables = [...xs.filter(({ trainable }) => trainable), ...weights];
    for (let step = 0; step < 2; step++)
      optimizer.minimize(() => weightedSum(apply(true)), false, variables);
    return [...before, ...xs, ...layer.getWeights(), ...apply(false)];
  };
}

function predict(layer: tf.layers.Layer, x: tf.Tensor): tf.Tensor[] {
  return [layer.apply(x) as tf.Tensor];
}

function on(shapes: number[][], builds: Record<string, Build>): Cases {
  const inputs = (): tf.Variable[] => shapes.map((shape) => floats(shape));
  return Object.fromEntries(
    Object.entries(builds).map(([name, build]) => [`layer ${name}`, train(build, inputs)]),
  );
}

const tokens = (): tf.Variable[] => [integers([3, 5], 0, 4)];
const window = { filters: 2, kernelSize: 2 };

export const LAYERS: Cases = merge([
  on([VECTOR], {
    ...Object.fromEntries(
      ACTIVATIONS.map((name) => [
        `dense with ${name}`,
        () => layers.dense({ units: 3, activation: name as never }),
      ]),
    ),
    activation: () => layers.activation({ activation: 'tanh' }),
    reLU: () => layers.reLU({ maxValue: 0.5 }),
    leakyReLU: () => layers.leakyReLU(),
    prelu: () => layers.prelu({ alphaInitializer: 'ones' }),
    thresholdedReLU: () => layers.thresholdedReLU({ theta: 0.2 }),
    elu: () => layers.elu(),
    softmax: () => layers.softmax(),
    'dropout with a seed': () => layers.dropout({ rate: 0.5, seed: 3 }),
    repeatVector: () => layers.repeatVector({ n: 2 }),
    'batchNormalization of vectors': () => layers.batchNormalization(),
    rescaling: () => layers.rescaling({ scale: 2, offset: 1 }),
  }),
  on([SEQUENCE], {
    'dense on a sequence': () => layers.dense({ units: 2, useBias: false }),
    conv1d: () => layers.conv1d({ ...window, strides: 2, padding: 'same' }),
    maxPooling1d: () => layers.maxPooling1d({ poolSize: 2 }),
    averagePooling1d: () => layers.averagePooling1d({ poolSize: 2 }),
    globalMaxPooling1d: () => layers.globalMaxPooling1d(),
    globalAveragePooling1d: () => layers.globalAveragePooling1d(),
    layerNormalization: () => layers.layerNormalization(),
    masking: () => layers.masking(),
    'causal conv1d': () => layers.conv1d({ ...window, padding: 'causal', dilationRate: 2 }),
    permute: () => layers.permute({ dims: [2, 1] }),
    reshape: () => layers.reshape({ targetShape: [2, 10] }),
    spatialDropout1d: () => layers.spatialDropout1d({ rate: 0.5, seed: 3 }),
    simpleRNN: () => layers.simpleRNN({ units: 3, goBackwards: true }),
    gru: () => layers.gru({ units: 3, returnSequences: true }),
    lstm: () => layers.lstm({ units: 3, returnState: true }),
    'rnn of stacked cells': () =>
      layers.rnn({
        cell: [
          layers.lstmCell({ units: 3 }),
          layers.gruCell({ units: 2 }),
          layers.simpleRNNCell({ units: 2 }),
        ],
      }),
    bidirectional: () =>
      layers.bidirectional({ layer: layers.lstm({ units: 2, returnSequences: true }) as tf.RNN }),
    timeDistributed: () => layers.timeDistributed({ layer: layers.dense({ units: 2 }) }),
  }),
  on([IMAGE], {
    conv2d: () => layers.conv2d({ ...window, activation: 'relu' }),
    'conv2d with channels first': () => layers.conv2d({ ...window, dataFormat: 'channelsFirst' }),
    conv2dTranspose: () => layers.conv2dTranspose({ ...window, strides: 2 }),
    separableConv2d: () => layers.separableConv2d({ ...window, depthMultiplier: 2 }),
    depthwiseConv2d: () => layers.depthwiseConv2d({ kernelSize: 3, padding: 'same' }),
    maxPooling2d: () => layers.maxPooling2d({ poolSize: 3, strides: 2, padding: 'same' }),
    averagePooling2d: () => layers.averagePooling2d({ poolSize: 2 }),
    globalMaxPooling2d: () => layers.globalMaxPooling2d({}),
    globalAveragePooling2d: () => layers.globalAveragePooling2d({}),
    upSampling2d: () => layers.upSampling2d({}),
    'upSampling2d, bilinear': () => layers.upSampling2d({ interpolation: 'bilinear' }),
    cropping2D: () =>
      layers.cropping2D({
        cropping: [
          [1, 0],
          [1, 2],
        ],
      }),
    zeroPadding2d: () => layers.zeroPadding2d(),
    flatten: () => layers.flatten(),
    batchNormalization: () => layers.batchNormalization({ momentum: 0.5 }),
    centerCrop: () => layers.centerCrop({ height: 4, width: 3 }),
    resizing: () => layers.resizing({ height: 4, width: 8 }),
  }),
  on([VOLUME], {
    conv3dTranspose: () => layers.conv3dTranspose(window),
    conv3d: () => layers.conv3d(window),
    maxPooling3d: () => layers.maxPooling3d({ poolSize: 2 }),
    averagePooling3d: () => layers.averagePooling3d({ poolSize: 2 }),
    convLstm2d: () => layers.convLstm2d({ ...window, padding: 'same' }),
  }),
  on([VECTOR, VECTOR], {
    add: () => layers.add(),
    average: () => layers.average(),
    multiply: () => layers.multiply(),
    maximum: () => layers.maximum(),
    minimum: () => layers.minimum(),
    concatenate: () => layers.concatenate(),
    dot: () => layers.dot({ axes: 1, normalize: true }),
  }),
  {
    'layer embedding': train(() => layers.embedding({ inputDim: 4, outputDim: 3 }), tokens),
    'a model with a mask': train(
      () =>
        tf.sequential({
          layers: [
            layers.embedding({ inputDim: 4, outputDim: 3, maskZero: true, inputLength: 5 }),
            layers.lstm({ units: 2 }),
          ],
        }),
      tokens,
    ),
    // Its output is a count, which has no gradient.
    'layer categoryEncoding': () => predict(layers.categoryEncoding({ numTokens: 4 }), tokens()[0]),
  },
]);
