// Losses, optimizers, and the loops of `model.fit` and `model.predict`.
import * as tf from '@tensorflow/tfjs';
import { type Cases, floats, integers, merge, type Op, opCases } from './case.js';

export const OPTIMIZERS: Record<string, () => tf.Optimizer> = {
  sgd: () => tf.train.sgd(0.1),
  momentum: () => tf.train.momentum(0.1, 0.9),
  nesterov: () => tf.train.momentum(0.1, 0.9, true),
  rmsprop: () => tf.train.rmsprop(0.01, 0.9, 0.5),
  'centred rmsprop': () => tf.train.rmsprop(0.01, 0.9, 0, 1e-3, true),
  adagrad: () => tf.train.adagrad(0.1),
  adadelta: () => tf.train.adadelta(0.5, 0.9, 1e-3),
  adam: () => tf.train.adam(0.05),
  adamax: () => tf.train.adamax(0.05, 0.9, 0.999, undefined, 0.1),
};

const MODEL_LOSSES = `meanSquaredError meanAbsoluteError meanAbsolutePercentageError
  meanSquaredLogarithmicError squaredHinge hinge categoricalHinge logcosh categoricalCrossentropy
  sparseCategoricalCrossentropy binaryCrossentropy kullbackLeiblerDivergence poisson
  cosineProximity`.split(/\s+/);

async function fit(loss: string): Promise<tf.Tensor[]> {
  const kernelRegularizer = tf.regularizers.l1l2();
  const model = tf.sequential({
    layers: [
      tf.layers.dense({ inputShape: [4], units: 3, activation: 'softmax', kernelRegularizer }),
    ],
  });
  model.compile({ optimizer: tf.train.sgd(1e-3), loss, metrics: ['accuracy'] });
  const x = floats([8, 4]);
  const y = loss.startsWith('sparse') ? integers([8], 0, 3).toFloat() : floats([8, 3], 0.1, 0.9);
  const { history } = await model.fit(x, y, { batchSize: 4, shuffle: false, verbose: 0 });
  const logged = tf.tensor([...history.loss, ...history.acc] as number[]);
  return [logged, model.predict(x, { batchSize: 4 }) as tf.Tensor];
}

export const TRAINING: Cases = merge([
  Object.entries(tf.losses as unknown as Record<string, Op>).map(([name, loss]) => {
    const labels = (): tf.Tensor => tf.oneHot([0, 2, 1], 4).toFloat();
    const weights = (): tf.Tensor =>
      tf.tensor([1, 0, 2], name === 'softmaxCrossEntropy' ? [3] : [3, 1]);
    const call = (predictions: tf.Tensor, weighting?: tf.Tensor): tf.Tensor | tf.Tensor[] => {
      if (name === 'computeWeightedLoss') return loss(predictions, weighting);
      return loss(
        labels(),
        predictions,
        ...(name === 'cosineDistance' ? [1, weighting] : [weighting]),
      );
    };
    return opCases(
      `loss ${name}`,
      (x) => [call(x), call(x, weights())].flat(),
      () => [floats([3, 4], 0.1, 0.9)],
    );
  }),
  Object.entries(OPTIMIZERS).map(([name, make]) => ({
    [`optimizer ${name}`]() {
      const [optimizer, w, b, x] = [make(), floats([4, 2]), floats([2]), floats([3, 4])];
      const loss = (): tf.Scalar => tf.mean(tf.square(tf.sin(tf.add(tf.matMul(x, w), b))));
      for (let step = 0; step < 4; step++) optimizer.minimize(loss, false, [w, b]);
      return [w, b];
    },
  })),
  MODEL_LOSSES.map((loss) => ({ [`fit with ${loss}`]: () => fit(loss) })),
]);
