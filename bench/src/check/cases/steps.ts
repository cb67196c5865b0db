// Runs in which something changes from one step to the next. XLA reuses what it has recorded of a
// step, and must still give what a backend gives that runs every step op by op.
import { CosineLrHook, EmaHook, type Hook, type HookContext } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { errorOf, FEATURES, network, shortRun } from '../short-run.js';
import { type Cases, merge } from './case.js';
import { OPTIMIZERS } from './training.js';

const { layers } = tf;

/** A hook that acts before each iteration. */
const each = (act: (context: HookContext) => unknown): Hook => ({ beforeTrainIter: act });
/** A hook that acts once, when the first iterations have been recorded. */
const later = (act: (context: HookContext) => unknown): Hook =>
  each((context) => context.iter === 3 && act(context));

/** A user's layer, with a field that a hook changes. */
class Gain extends layers.Layer {
  static className = 'Gain';
  gain = 1;
  override call([x]: tf.Tensor[]): tf.Tensor {
    return tf.mul(x, this.gain);
  }
}

/** A user's optimizer, whose steps shrink by a rule of its own. */
class Shrinking extends tf.Optimizer {
  static className = 'Shrinking';
  #steps = 0;
  applyGradients(gradients: { name: string; tensor: tf.Tensor }[]): void {
    const rate = 0.2 / ++this.#steps;
    for (const { name, tensor } of gradients) {
      const variable = tf.engine().registeredVariables[name];
      variable.assign(tf.sub(variable, tf.mul(tensor, rate)));
    }
  }
  getConfig(): tf.serialization.ConfigDict {
    return {};
  }
}

function twoHeads(): tf.LayersModel {
  const inputs = tf.input({ shape: [FEATURES] });
  const trunk = layers.dense({ units: 5, activation: 'relu' }).apply(inputs);
  const outputs = [1, 1].map((units) => layers.dense({ units }).apply(trunk) as tf.SymbolicTensor);
  return tf.model({ inputs, outputs });
}

const CHANGES: Cases = {
  'nothing changes': () => shortRun(network(layers.batchNormalization())),

  'a hook changes a number in the loss'() {
    const model = network();
    let weight = 0;
    return shortRun(model, {
      loss: (batch) => ({
        loss: tf.mul(errorOf(model, batch, true), tf.fill([], weight).add(weight)),
      }),
      hooks: [each(({ iter }) => (weight = iter / 4))],
    });
  },
  'the loss branches on iter'() {
    const model = network();
    return shortRun(model, {
      loss({ x, y }, { iter }) {
        const error = tf.sub(model.apply(x) as tf.Tensor, y);
        return { loss: tf.mean(iter % 3 === 2 ? tf.abs(error) : tf.square(error)) };
      },
    });
  },
  'the same ops are wired in another way'() {
    const model = network();
    return shortRun(model, {
      loss({ x, y }, { iter }) {
        const output = model.apply(x) as tf.Tensor;
        const [a, b] = [tf.sin(output), tf.cos(output)];
        return { loss: tf.losses.meanSquaredError(y, iter % 2 ? tf.sub(a, b) : tf.sub(b, a)) };
      },
    });
  },
  'the loss branches on a value that it reads'() {
    const model = network(layers.batchNormalization());
    return shortRun(model, {
      loss(batch) {
        const error = errorOf(model, batch, true);
        return { loss: error.dataSync()[0] > 0.7 ? tf.sqrt(error) : error };
      },
    });
  },
  'the loss refills one array'() {
    const model = network();
    const scales = new Float32Array(5000);
    return shortRun(model, {
      loss(batch, { iter }) {
        const [first, second] = [iter, 2].map((number) =>
          tf.mean(tf.tensor(scales.fill(number / 4))),
        );
        return { loss: errorOf(model, batch, true).mul(first).add(second) };
      },
    });
  },

  'a layer is thawed, and another is frozen'() {
    const model = network(layers.dense({ units: 3 }));
    model.layers[0].trainable = false;
    const swap = each(({ iter }) => {
      model.layers[0].trainable = iter >= 3;
      model.layers[1].trainable = iter < 7;
    });
    return shortRun(model, { optimizer: tf.train.adam(0.05), hooks: [swap] });
  },
  'a hook sets the weights'() {
    const model = network();
    return shortRun(model, {
      hooks: [later(() => model.setWeights(model.getWeights().map((w) => w.neg())))],
    });
  },
  'a setting of a layer changes once'() {
    const norm = layers.batchNormalization();
    return shortRun(network(norm), {
      hooks: [later(() => Object.assign(norm, { momentum: 0.3 }))],
    });
  },
  'a setting of a layer changes on every step'() {
    const norm = layers.batchNormalization();
    return shortRun(network(norm), {
      hooks: [each(({ iter }) => Object.assign(norm, { epsilon: 0.1 + iter }))],
    });
  },
  'a setting of a layer changes within the step'() {
    const [model, leaky] = [network(), layers.leakyReLU()];
    const apply = (x: tf.Tensor, alpha: number): tf.Tensor =>
      Object.assign(leaky, { alpha }).apply(x) as tf.Tensor;
    return shortRun(model, {
      loss: ({ x, y }) => ({
        loss: tf.losses.meanSquaredError(y, apply(apply(model.apply(x) as tf.Tensor, 0.2), 0.7)),
      }),
    });
  },
  "a layer is given a user's activation"() {
    const model = network();
    let gain = 1;
    const activation = { apply: (x: tf.Tensor) => tf.mul(x, gain), getClassName: () => 'gain' };
    const change = each(({ iter }) => {
      gain = 1 + iter / 10;
      if (iter === 3) Object.assign(model.layers[0], { activation });
    });
    return shortRun(model, { hooks: [change] });
  },
  "a layer's call is patched"() {
    const model = network();
    const [layer] = model.layers;
    const call = layer.call.bind(layer);
    let calls = 0;
    const patched: typeof call = (x, kwargs) => tf.mul(call(x, kwargs) as tf.Tensor, 1 / ++calls);
    return shortRun(model, { hooks: [later(() => Object.assign(layer, { call: patched }))] });
  },
  "a user's layer changes"() {
    const layer = new Gain({});
    return shortRun(network(layer), { hooks: [each(({ iter }) => (layer.gain = 1 + iter / 5))] });
  },
  "a user's customGrad changes"() {
    const model = network();
    let factor = 1;
    const scaleGradient = tf.customGrad((x) => ({
      value: (x as tf.Tensor).clone(),
      gradFunc: (dy: tf.Tensor) => tf.mul(dy, factor),
    }));
    return shortRun(model, {
      loss: (batch) => ({ loss: scaleGradient(errorOf(model, batch, true)) }),
      hooks: [each(({ iter }) => (factor = Math.cos(iter)))],
    });
  },
  async 'a user registers a gradient'() {
    const stock = tf.getGradient('Tanh');
    let factor = 1;
    const hooks = [
      each(({ iter }) => (factor = iter / 5)),
      later(() =>
        tf.registerGradient({
          kernelName: 'Tanh',
          gradFunc: (dy) => ({ x: () => tf.mul(dy as tf.Tensor, factor) }),
        }),
      ),
    ];
    return shortRun(network(), { hooks }).finally(() => tf.registerGradient(stock));
  },

  "a user's optimizer": () => shortRun(network(), { optimizer: new Shrinking() }),
  'a setting of the optimizer changes on every step': () =>
    shortRun(network(), {
      optimizer: tf.train.adam(0.05),
      hooks: [each(({ optimizer, iter }) => Object.assign(optimizer, { beta1: 0.9 - iter / 20 }))],
    }),
  'clipping, decay, accumulation and an average': () =>
    shortRun(network(layers.batchNormalization()), {
      clipNorm: 0.5,
      clipValue: 0.3,
      weightDecay: 0.5,
      noDecay: /bias/,
      accumulate: 3,
      hooks: [new CosineLrHook(), new EmaHook({ decay: 0.5 })],
    }),
  'each step uses one of two heads'() {
    const model = twoHeads();
    return shortRun(model, {
      loss: ({ x, y }, { iter }) => ({
        loss: tf.losses.meanSquaredError(y, (model.apply(x) as tf.Tensor[])[iter % 2]),
      }),
      weightDecay: 1,
    });
  },
  'a model is called twice, with a regularizer'() {
    const model = network(
      layers.batchNormalization(),
      layers.dense({ units: 2, kernelRegularizer: 'l1l2' }),
    );
    return shortRun(model, {
      loss: ({ x, y }) => ({
        loss: errorOf(model, { x, y }, true).add(errorOf(model, { x: x.neg(), y }, true)),
      }),
    });
  },
  'a gradient penalty'() {
    const model = tf.sequential({ layers: [layers.dense({ inputShape: [FEATURES], units: 1 })] });
    const slope = tf.grad((x) => tf.sum(tf.square(tf.matMul(x, model.weights[0].read()))));
    return shortRun(model, {
      loss: (batch) => ({
        loss: errorOf(model, batch, true).add(tf.mean(tf.square(slope(batch.x))).mul(0.01)),
      }),
    });
  },
  'a trainStep with two optimizers'() {
    const model = network();
    const second = tf.train.rmsprop(0.01);
    const [inner, outer] = model.layers.map((layer) =>
      layer.weights.map((w) => w.read() as tf.Variable),
    );
    return shortRun(model, {
      trainStep(batch, { optimizer }) {
        second.minimize(() => errorOf(model, batch, true), false, inner);
        return {
          loss: optimizer.minimize(() => errorOf(model, batch, true), true, outer) as tf.Scalar,
        };
      },
    });
  },
  'a recurrent layer is given its state'() {
    const [model, gru] = [network(), layers.gru({ units: FEATURES })];
    gru.apply(tf.input({ shape: [FEATURES, 1] }));
    return shortRun(model, {
      loss({ x, y }, { iter }) {
        const summary = gru.apply(x.expandDims(2), {
          initialState: [x.mul(iter / 9)],
        }) as tf.Tensor;
        return { loss: errorOf(model, { x: summary, y }, true) };
      },
    });
  },
};

const RATES: Cases[] = Object.entries(OPTIMIZERS).map(([name, optimizer]) => ({
  [`the rate of ${name} changes`]: () =>
    shortRun(network(), { optimizer: optimizer(), hooks: [new CosineLrHook({ warmupIters: 2 })] }),
}));

export const STEPS: Cases = Object.fromEntries(
  Object.entries(merge([CHANGES, RATES])).map(([name, run]) => [`step: ${name}`, run]),
);
