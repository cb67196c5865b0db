// Six ordinary kinds of model, at two sizes each. `peers/torch_models.py` has the same in PyTorch.
import * as tf from '@tensorflow/tfjs';

const { layers } = tf;
type Symbolic = tf.SymbolicTensor;

/** One model at one size. */
export interface Workload {
  kind: keyof typeof BUILDERS;
  batchSize: number;
  /** The number of time steps or tokens, or the side of an image. `null` is any number. */
  length: number | null;
  /** The units of a layer, or the channels of the first. */
  width: number;
  /** The number of layers, blocks or levels. */
  depth: number;
  /** The number of different tokens, for a model that takes tokens. */
  vocabulary?: number;
}

const CLASSES = 10;
const FEATURES = 32;
const HEADS = 4;
const DROPOUT = 0.1;

export const WORKLOADS: Record<string, Workload> = {
  'GRU, small': { kind: 'gru', batchSize: 32, length: 64, width: 128, depth: 1 },
  'GRU, large': { kind: 'gru', batchSize: 64, length: 100, width: 256, depth: 2 },
  'transformer, small': {
    kind: 'transformer',
    batchSize: 32,
    length: 64,
    width: 128,
    depth: 2,
    vocabulary: 1000,
  },
  'transformer, large': {
    kind: 'transformer',
    batchSize: 16,
    length: 128,
    width: 256,
    depth: 4,
    vocabulary: 4000,
  },
  'ResNet-20': { kind: 'resnet', batchSize: 32, length: 32, width: 16, depth: 3 },
  'ResNet-14, wide': { kind: 'resnet', batchSize: 64, length: 32, width: 32, depth: 2 },
  'U-Net, small': { kind: 'unet', batchSize: 8, length: 64, width: 16, depth: 2 },
  'U-Net, large': { kind: 'unet', batchSize: 4, length: 128, width: 32, depth: 3 },
  'depthwise, small': { kind: 'depthwise', batchSize: 32, length: 32, width: 32, depth: 2 },
  'depthwise, large': { kind: 'depthwise', batchSize: 32, length: 96, width: 32, depth: 4 },
  'embedding, small': {
    kind: 'embedding',
    batchSize: 64,
    length: 32,
    width: 64,
    depth: 1,
    vocabulary: 20_000,
  },
  'embedding, large': {
    kind: 'embedding',
    batchSize: 256,
    length: 32,
    width: 64,
    depth: 2,
    vocabulary: 100_000,
  },
};

function chain(input: Symbolic | Symbolic[], ...stack: tf.layers.Layer[]): Symbolic {
  return stack.reduce((x, layer) => layer.apply(x) as Symbolic, input) as Symbolic;
}

const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));

function recurrent(kind: 'gru' | 'lstm') {
  return (x: Symbolic, { width, depth }: Workload): Symbolic =>
    chain(
      x,
      ...times(depth, (index) =>
        layers[kind]({
          units: width,
          recurrentActivation: 'sigmoid',
          returnSequences: index < depth - 1,
        }),
      ),
      layers.dense({ units: CLASSES }),
    );
}

/** Causal attention with several heads, over queries, keys and values that come side by side. */
class Attention extends layers.Layer {
  static className = 'Attention';

  override computeOutputShape([batch, length, width]: number[]): tf.Shape {
    return [batch, length, width / 3];
  }

  override call(inputs: tf.Tensor | tf.Tensor[], { training = false }): tf.Tensor {
    const [joined] = [inputs].flat();
    const [batch, length] = joined.shape as number[];
    const [queries, keys, values] = tf
      .split(joined, 3, 2)
      .map((part) => part.reshape([batch, length, HEADS, -1]).transpose([0, 2, 1, 3]));
    const positions = tf.range(0, length);
    const future = positions.greater(positions.expandDims(1)).toFloat().mul(-1e9);
    const scores = tf.matMul(queries, keys, false, true).div(Math.sqrt(keys.shape[3] as number));
    const weights = tf.dropout(scores.add(future).softmax(), training ? DROPOUT : 0);
    return weights.matMul(values).transpose([0, 2, 1, 3]).reshape([batch, length, -1]);
  }
}

function transformer(tokens: Symbolic, { width, depth, vocabulary = 0 }: Workload): Symbolic {
  const residual = (x: Symbolic, ...inner: tf.layers.Layer[]): Symbolic => {
    const stack = [layers.layerNormalization(), ...inner, layers.dense({ units: width })];
    return chain([x, chain(x, ...stack, layers.dropout({ rate: DROPOUT }))], layers.add());
  };
  let x = chain(tokens, layers.embedding({ inputDim: vocabulary, outputDim: width }));
  for (let block = 0; block < depth; block++) {
    x = residual(x, layers.dense({ units: 3 * width }), new Attention({}));
    x = residual(x, layers.dense({ units: 4 * width, activation: 'gelu' }));
  }
  return chain(x, layers.layerNormalization(), layers.dense({ units: vocabulary }));
}

function normalisedConv(filters: number, kernelSize: number, strides = 1): tf.layers.Layer[] {
  return [
    layers.conv2d({ filters, kernelSize, strides, padding: 'same', useBias: false }),
    layers.batchNormalization(),
  ];
}

const pooledClasses = (x: Symbolic): Symbolic =>
  chain(x, layers.globalAveragePooling2d({}), layers.dense({ units: CLASSES }));

function resnet(image: Symbolic, { width, depth }: Workload): Symbolic {
  let x = chain(image, ...normalisedConv(width, 3), layers.reLU());
  for (let block = 0; block < 3 * depth; block++) {
    const filters = width * 2 ** Math.floor(block / depth);
    const strides = filters === x.shape[3] ? 1 : 2;
    const inner = chain(x, ...normalisedConv(filters, 3, strides), layers.reLU());
    const shortcut = strides === 1 ? x : chain(x, ...normalisedConv(filters, 1, strides));
    x = chain([shortcut, chain(inner, ...normalisedConv(filters, 3))], layers.add(), layers.reLU());
  }
  return pooledClasses(x);
}

function unet(image: Symbolic, { width, depth }: Workload): Symbolic {
  const twice = (filters: number): tf.layers.Layer[] =>
    times(2, () => layers.conv2d({ filters, kernelSize: 3, padding: 'same', activation: 'relu' }));
  const level = (x: Symbolic, filters: number, below: number): Symbolic => {
    const skipped = chain(x, ...twice(filters));
    if (below === 0) return skipped;
    const lower = level(
      chain(skipped, layers.maxPooling2d({ poolSize: 2 })),
      2 * filters,
      below - 1,
    );
    const raised = chain(lower, layers.conv2dTranspose({ filters, kernelSize: 2, strides: 2 }));
    return chain([skipped, raised], layers.concatenate(), ...twice(filters));
  };
  return chain(level(image, width, depth), layers.conv2d({ filters: CLASSES, kernelSize: 1 }));
}

function depthwise(image: Symbolic, { width, depth }: Workload): Symbolic {
  const relu6 = (): tf.layers.Layer => layers.reLU({ maxValue: 6 });
  const blocks = times(2 * depth, (block) => [
    layers.depthwiseConv2d({
      kernelSize: 3,
      strides: 1 + (block % 2),
      padding: 'same',
      useBias: false,
    }),
    layers.batchNormalization(),
    relu6(),
    ...normalisedConv(width * 2 ** Math.ceil(block / 2), 1),
    relu6(),
  ]);
  return pooledClasses(chain(image, ...normalisedConv(width, 3, 2), relu6(), ...blocks.flat()));
}

function embedding(tokens: Symbolic, { width, depth, vocabulary = 0 }: Workload): Symbolic {
  return chain(
    tokens,
    layers.embedding({ inputDim: vocabulary, outputDim: width }),
    layers.globalAveragePooling1d({}),
    ...times(depth, () => layers.dense({ units: 2 * width, activation: 'relu' })),
    layers.dense({ units: CLASSES }),
  );
}

const BUILDERS: Record<
  'gru' | 'lstm' | 'transformer' | 'resnet' | 'unet' | 'depthwise' | 'embedding',
  (input: Symbolic, workload: Workload) => Symbolic
> = {
  gru: recurrent('gru'),
  lstm: recurrent('lstm'),
  transformer,
  resnet,
  unet,
  depthwise,
  embedding,
};

function sampleShape({ kind, length, vocabulary }: Workload): tf.Shape {
  if (vocabulary) return [length];
  return kind === 'gru' || kind === 'lstm' ? [length, FEATURES] : [length, length, 3];
}

/** The model gives logits. */
export function buildModel(workload: Workload): tf.LayersModel {
  const dtype = workload.vocabulary ? 'int32' : 'float32';
  const inputs = tf.input({ shape: sampleShape(workload), dtype });
  return tf.model({ inputs, outputs: BUILDERS[workload.kind](inputs, workload) });
}

/** Random inputs, and a random class for each sample, token or pixel. */
export function randomBatch(workload: Workload): { x: tf.Tensor; y: tf.Tensor } {
  const { kind, batchSize, vocabulary } = workload;
  const shape = [batchSize, ...(sampleShape(workload) as number[])];
  const labelShape = shape.slice(0, { transformer: 2, unet: 3 }[kind as string] ?? 1);
  return {
    x: vocabulary ? tf.randomUniformInt(shape, 0, vocabulary) : tf.randomUniform(shape),
    y: tf.randomUniformInt(labelShape, 0, (kind === 'transformer' && vocabulary) || CLASSES),
  };
}

/** The mean cross-entropy. */
export function lossOf(logits: tf.Tensor, labels: tf.Tensor): tf.Scalar {
  const classes = logits.shape[logits.rank - 1];
  return tf.losses.softmaxCrossEntropy(tf.oneHot(labels, classes, 1, 0, 'float32'), logits);
}
