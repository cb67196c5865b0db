import { buildCnn } from '@pkg/examples/mnist/model';
import * as tf from '@tensorflow/tfjs';

/** A classifier that gives logits, and the kind of sample that it takes. */
export interface Workload {
  build(): tf.LayersModel;
  sampleShape: number[];
  /** If set, samples are token ids below this, and otherwise numbers from 0 to 1. */
  vocabulary?: number;
}

const CLASSES = 10;
const VOCABULARY = 2000;

const { layers } = tf;
type Symbolic = tf.SymbolicTensor;

function chain(input: Symbolic | Symbolic[], ...stack: tf.layers.Layer[]): Symbolic {
  return stack.reduce((x, layer) => layer.apply(x) as Symbolic, input) as Symbolic;
}

function mlp(): tf.LayersModel {
  return tf.sequential({
    layers: [
      layers.dense({ inputShape: [784], units: 128, activation: 'relu' }),
      layers.dense({ units: 64, activation: 'relu' }),
      layers.dense({ units: CLASSES }),
    ],
  });
}

function resnet(): tf.LayersModel {
  const normalised = (): tf.layers.Layer[] => [
    layers.conv2d({ filters: 16, kernelSize: 3, padding: 'same', useBias: false }),
    layers.batchNormalization(),
  ];
  const block = (x: Symbolic): Symbolic =>
    chain(
      [x, chain(x, ...normalised(), layers.reLU(), ...normalised())],
      layers.add(),
      layers.reLU(),
    );
  const inputs = tf.input({ shape: [16, 16, 3] });
  const outputs = chain(
    block(block(chain(inputs, ...normalised(), layers.reLU()))),
    layers.globalAveragePooling2d({}),
    layers.dropout({ rate: 0.2 }),
    layers.dense({ units: CLASSES }),
  );
  return tf.model({ inputs, outputs });
}

function lstm(): tf.LayersModel {
  return tf.sequential({
    layers: [
      // The default, an orthogonal matrix, is slow to make and changes nothing in a step.
      layers.lstm({ inputShape: [28, 28], units: 64, recurrentInitializer: 'glorotUniform' }),
      layers.dense({ units: CLASSES }),
    ],
  });
}

/** Scaled dot-product attention over `[queries, keys, values]`. */
class Attention extends layers.Layer {
  static className = 'Attention';

  override computeOutputShape(shapes: tf.Shape[]): tf.Shape {
    return shapes[2];
  }

  override call([queries, keys, values]: tf.Tensor[]): tf.Tensor {
    const scores = tf.div(tf.matMul(queries, keys, false, true), Math.sqrt(keys.shape[2] ?? 1));
    return tf.matMul(tf.softmax(scores), values);
  }
}

function attention(): tf.LayersModel {
  const inputs = tf.input({ shape: [32], dtype: 'int32' });
  const embedded = chain(inputs, layers.embedding({ inputDim: VOCABULARY, outputDim: 32 }));
  const projections = Array.from({ length: 3 }, () => chain(embedded, layers.dense({ units: 32 })));
  const outputs = chain(
    [embedded, chain(projections, new Attention({}))],
    layers.add(),
    layers.layerNormalization(),
    layers.globalAveragePooling1d({}),
    layers.dense({ units: CLASSES }),
  );
  return tf.model({ inputs, outputs });
}

/** The five models that the compiled step is tested and timed on. */
export const WORKLOADS: Record<string, Workload> = {
  mlp: { build: mlp, sampleShape: [784] },
  cnn: { build: buildCnn, sampleShape: [28, 28, 1] },
  resnet: { build: resnet, sampleShape: [16, 16, 3] },
  lstm: { build: lstm, sampleShape: [28, 28] },
  attention: { build: attention, sampleShape: [32], vocabulary: VOCABULARY },
};

/** A column of a data set, as `arrayDataset` takes it. */
interface Column {
  data: Float32Array | Int32Array;
  shape: number[];
}

/** Random samples for a workload, with one-hot labels. */
export function randomData(
  { sampleShape, vocabulary }: Workload,
  count: number,
): { x: Column; y: Column } {
  const shape = [count, ...sampleShape];
  const length = tf.util.sizeFromShape(shape);
  const data = vocabulary
    ? Int32Array.from({ length }, () => Math.random() * vocabulary)
    : Float32Array.from({ length }, Math.random);
  const labels = new Float32Array(count * CLASSES);
  for (let row = 0; row < count; row++) labels[row * CLASSES + (row % CLASSES)] = 1;
  return { x: { data, shape }, y: { data: labels, shape: [count, CLASSES] } };
}
