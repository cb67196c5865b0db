// Builds a case's model with fixed weights and inputs, and measures it.
import { withSeed } from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';

/** Distinct values in (-1, 1), spread evenly in a scrambled order, so few lie near a kink. */
export function spread(size, salt) {
  const order = Array.from({ length: size }, (_, index) => index);
  const key = (index) => Math.sin((index + 1) * (index + salt + 2) * 12.9898);
  const shift = 0.2 + ((salt * 0.37) % 0.6);
  return order.sort((a, b) => key(a) - key(b)).map((rank) => (2 * (rank + shift)) / size - 1);
}

const sizeOf = tf.util.sizeFromShape;
const tokens = (size) =>
  Array.from({ length: size }, (_, index) => [1, 0, 2, 3, 1, 0, 0, 2, 3][index % 9]);

/** The case's model and inputs, on the present backend. */
export function build({ shapes, connect, tokens: hasTokens }) {
  const inputs = shapes.map((shape) => tf.input({ shape: shape.slice(1) }));
  const model = tf.model({ inputs, outputs: connect(...inputs) });
  model.weights.forEach((weight, index) => {
    const offset = weight.name.includes('variance') ? 1.5 : 0;
    const values = spread(sizeOf(weight.shape), 10 + index).map((value) => value + offset);
    weight.write(tf.tensor(values, weight.shape));
  });
  const xs = shapes.map((shape, index) => {
    const values = hasTokens ? tokens(sizeOf(shape)) : spread(sizeOf(shape), index);
    return tf.variable(tf.tensor(values, shape), !hasTokens);
  });
  return { model, xs };
}

/** The outputs as a function of the variables, which are the inputs and the trainable weights. */
export function forwardOf(each, { model, xs }) {
  const weights = model.trainableWeights.map((weight) => weight.read());
  return {
    variables: [...xs.filter(({ trainable }) => trainable), ...weights],
    forward: () =>
      withSeed(1, () => [model.apply(xs, { training: each.training ?? false })].flat()),
  };
}

/** The outputs, and the gradients of a weighted sum of them. */
export function differentiate({ forward, variables }) {
  let outputs = [];
  const loss = () => {
    outputs = forward().map((output) => tf.keep(output.clone()));
    return tf.addN(outputs.map((y) => y.mul(tf.tensor(spread(y.size, 7), y.shape)).sum()));
  };
  const { grads } = variables.length > 0 ? tf.variableGrads(loss, variables) : { grads: loss() };
  const gradients = variables.map(({ name }) => grads[name]);
  return { outputs: outputs.map(plain), gradients: gradients.map(plain) };
}

/** For each variable, the slope of that weighted sum along a direction: measured, and by the gradient. */
export function slopes({ forward, variables }, gradients) {
  const STEP = 1e-3;
  return variables.map((variable, index) => {
    const direction = spread(variable.size, 20 + index).map(
      (value) => value + Math.sign(value) / 4,
    );
    const start = variable.clone();
    const [ahead, behind] = [STEP, -STEP].map((step) =>
      tf.tidy(() => {
        variable.assign(start.add(tf.tensor(direction, variable.shape).mul(step)));
        return forward().reduce((sum, y) => sum + dot(y.dataSync(), spread(y.size, 7)), 0);
      }),
    );
    variable.assign(start);
    return {
      measured: (ahead - behind) / (2 * STEP),
      claimed: dot(gradients[index].values, direction),
    };
  });
}

const dot = (a, b) => b.reduce((sum, value, index) => sum + value * a[index], 0);

export const plain = (tensor) => ({ shape: tensor.shape, values: [...tensor.dataSync()] });

/** Throws unless two lists of plain tensors have the same shapes and nearly the same values. */
export function assertClose(got, wanted, tolerance = 2e-4) {
  const shapes = [got, wanted].map((list) => JSON.stringify(list.map(({ shape }) => shape)));
  if (shapes[0] !== shapes[1]) throw new Error(`got shapes ${shapes[0]}, wanted ${shapes[1]}`);
  wanted.forEach(({ values }, tensor) => {
    values.forEach((value, index) => {
      const other = got[tensor].values[index];
      if (!(Math.abs(other - value) <= tolerance * (1 + Math.abs(value))))
        throw new Error(`tensor ${tensor}, element ${index}: got ${other}, wanted ${value}`);
    });
  });
}

/** Throws unless the gradients agree with finite differences. */
export function assertSlopes(subject, gradients) {
  slopes(subject, gradients).forEach(({ measured, claimed }, index) => {
    if (!(Math.abs(measured - claimed) <= 5e-3 * (1 + Math.abs(measured))))
      throw new Error(
        `variable ${index}: the gradient says ${claimed}, differences say ${measured}`,
      );
  });
}
