// The six models of the GPU benchmark. `peers/torch_gpu.py` has the same ones in PyTorch.
import { buildCnn } from '@pkg/examples/mnist/model';
import type { Column, RunnerOptions } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';

const { layers } = tf;
type Symbolic = tf.SymbolicTensor;

/** What is trained, and how it turns a batch into logits. */
interface Network extends Pick<RunnerOptions, 'model' | 'variables'> {
  logits(x: tf.Tensor): tf.Tensor;
}

export interface Workload {
  batchSize: number;
  inputShape: number[];
  classes: number;
  /** Whether inputs are tokens, each of which has a label. */
  isText?: boolean;
  build(): Network;
}

function ofLayers(model: tf.LayersModel): Network {
  return { model, logits: (x) => model.apply(x, { training: true }) as tf.Tensor };
}

function stack(...all: tf.layers.Layer[]): Network {
  return ofLayers(tf.sequential({ layers: all }));
}

function normalisedConv(x: Symbolic, filters: number, kernelSize: number, strides = 1): Symbolic {
  const kernelInitializer = 'heUniform';
  const conv = layers.conv2d({
    filters,
    kernelSize,
    strides,
    padding: 'same',
    useBias: false,
    kernelInitializer,
  });
  return layers.batchNormalization().apply(conv.apply(x)) as Symbolic;
}

const relu = (x: Symbolic): Symbolic => layers.reLU().apply(x) as Symbolic;

/** A residual block: two 3×3 convolutions, or as a bottleneck one of them between two of 1×1. */
function block(x: Symbolic, width: number, strides: number, isBottleneck: boolean): Symbolic {
  const channels = isBottleneck ? 4 * width : width;
  const narrowed = isBottleneck ? relu(normalisedConv(x, width, 1)) : x;
  const inner = relu(normalisedConv(narrowed, width, 3, strides));
  const residual = normalisedConv(inner, channels, isBottleneck ? 1 : 3);
  const fits = strides === 1 && x.shape[3] === channels;
  return relu(
    layers.add().apply([residual, fits ? x : normalisedConv(x, channels, 1, strides)]) as Symbolic,
  );
}

function resnet(side: number, depths: number[], isBottleneck: boolean, classes: number): Network {
  const inputs = tf.input({ shape: [side, side, 3] });
  const pool = layers.maxPooling2d({ poolSize: 3, strides: 2, padding: 'same' });
  let x =
    side > 32
      ? (pool.apply(relu(normalisedConv(inputs, 64, 7, 2))) as Symbolic)
      : relu(normalisedConv(inputs, 64, 3));
  for (const [stage, depth] of depths.entries()) {
    for (let index = 0; index < depth; index++)
      x = block(x, 64 * 2 ** stage, stage > 0 && index === 0 ? 2 : 1, isBottleneck);
  }
  const outputs = layers
    .dense({ units: classes })
    .apply(layers.globalAveragePooling2d({}).apply(x));
  return ofLayers(tf.model({ inputs, outputs: outputs as Symbolic }));
}

const GPT = { width: 384, heads: 6, blocks: 6, tokens: 256, vocabulary: 65 };

/** A decoder written with bare ops, so all of its forward pass is the user's JavaScript. */
function gpt(): Network {
  const { width, heads, tokens, vocabulary } = GPT;
  const variables: tf.Variable[] = [];
  const keep = (initial: tf.Tensor): tf.Variable =>
    variables[variables.push(tf.variable(initial)) - 1];
  const matrix = (rows: number, columns: number): tf.Variable =>
    keep(tf.randomUniform([rows, columns], -0.04, 0.04));
  const layerNorm = (): ((x: tf.Tensor) => tf.Tensor) => {
    const gain = keep(tf.ones([width]));
    return (x) => {
      const centred = x.sub(x.mean(-1, true));
      return centred.mul(centred.square().mean(-1, true).add(1e-5).rsqrt()).mul(gain);
    };
  };
  const future = tf.tidy(() =>
    tf.linalg
      .bandPart(tf.ones([tokens, tokens]), -1, 0)
      .sub(1)
      .mul(1e9),
  );

  const blocks = Array.from({ length: GPT.blocks }, () => {
    const [beforeAttention, beforeMlp] = [layerNorm(), layerNorm()];
    const [projection, mixing] = [matrix(width, 3 * width), matrix(width, width)];
    const [up, down] = [matrix(width, 4 * width), matrix(4 * width, width)];
    return (x: tf.Tensor): tf.Tensor => {
      const [queries, keys, values] = tf
        .split(beforeAttention(x).matMul(projection), 3, 1)
        .map((part) => part.reshape([-1, tokens, heads, width / heads]).transpose([0, 2, 1, 3]));
      const scores = tf.matMul(queries, keys, false, true).mul((width / heads) ** -0.5);
      const attended = scores.add(future).softmax().matMul(values).transpose([0, 2, 1, 3]);
      const mixed = x.add(attended.reshape([-1, width]).matMul(mixing));
      return mixed.add(beforeMlp(mixed).matMul(up).relu().matMul(down));
    };
  });
  const [embedding, positions] = [matrix(vocabulary, width), matrix(tokens, width)];
  const [finalNorm, head] = [layerNorm(), matrix(width, vocabulary)];
  return {
    variables,
    logits(ids) {
      const embedded = tf.gather(embedding, ids).add(positions).reshape([-1, width]);
      return finalNorm(blocks.reduce((x, apply) => apply(x), embedded)).matMul(head);
    },
  };
}

export const WORKLOADS: Record<string, Workload> = {
  mlp: {
    batchSize: 64,
    inputShape: [784],
    classes: 10,
    build: () =>
      stack(
        layers.dense({ inputShape: [784], units: 128, activation: 'relu' }),
        layers.dense({ units: 64, activation: 'relu' }),
        layers.dense({ units: 10 }),
      ),
  },
  cnn: { batchSize: 64, inputShape: [28, 28, 1], classes: 10, build: () => ofLayers(buildCnn()) },
  lstm: {
    batchSize: 64,
    inputShape: [64, 64],
    classes: 10,
    build: () =>
      stack(
        layers.lstm({ inputShape: [64, 64], units: 128, recurrentActivation: 'sigmoid' }),
        layers.dense({ units: 10 }),
      ),
  },
  resnet18: {
    batchSize: 128,
    inputShape: [32, 32, 3],
    classes: 10,
    build: () => resnet(32, [2, 2, 2, 2], false, 10),
  },
  resnet50: {
    batchSize: 64,
    inputShape: [224, 224, 3],
    classes: 1000,
    build: () => resnet(224, [3, 4, 6, 3], true, 1000),
  },
  gpt: {
    batchSize: 64,
    inputShape: [GPT.tokens],
    classes: GPT.vocabulary,
    isText: true,
    build: gpt,
  },
};

/** Random samples with random labels. */
export function randomData(
  { inputShape, classes, isText }: Workload,
  samples: number,
): Record<'x' | 'y', Column> {
  const integers = (shape: number[]): Column => ({
    data: new Int32Array(tf.util.sizeFromShape(shape)).map(() => classes * Math.random()),
    shape,
  });
  const shape = [samples, ...inputShape];
  if (isText) return { x: integers(shape), y: integers(shape) };
  return {
    x: { data: new Float32Array(tf.util.sizeFromShape(shape)).map(Math.random), shape },
    y: integers([samples]),
  };
}
