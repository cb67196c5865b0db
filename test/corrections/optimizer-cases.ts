// Every optimizer with its options, and the arguments that make the same one in PyTorch.
import * as tf from '@tensorflow/tfjs';

const { train } = tf;

// RMSProp and Adagrad have epsilon under the root, unlike PyTorch's, so it is kept tiny here.
export const OPTIMIZERS = {
  sgd: { make: () => train.sgd(0.1), torch: '"SGD", lr=0.1' },
  momentum: { make: () => train.momentum(0.1, 0.8), torch: '"SGD", lr=0.1, momentum=0.8' },
  nesterov: {
    make: () => train.momentum(0.1, 0.8, true),
    torch: '"SGD", lr=0.1, momentum=0.8, nesterov=True',
  },
  adagrad: {
    make: () => train.adagrad(0.1, 0.3),
    torch: '"Adagrad", lr=0.1, initial_accumulator_value=0.3',
  },
  adadelta: {
    make: () => train.adadelta(0.7, 0.8, 1e-2),
    torch: '"Adadelta", lr=0.7, rho=0.8, eps=1e-2',
  },
  adam: {
    make: () => train.adam(0.1, 0.7, 0.9, 1e-2),
    torch: '"Adam", lr=0.1, betas=(0.7, 0.9), eps=1e-2',
  },
  adamax: {
    make: () => train.adamax(0.1, 0.7, 0.9, 1e-8),
    torch: '"Adamax", lr=0.1, betas=(0.7, 0.9)',
  },
  'adamax with decay': { make: () => train.adamax(0.1, 0.7, 0.9, 1e-8, 0.5) },
  rmsprop: { make: () => train.rmsprop(0.1, 0.8, 0, 1e-12), torch: '"RMSprop", lr=0.1, alpha=0.8' },
  'rmsprop with momentum': {
    make: () => train.rmsprop(0.1, 0.8, 0.5, 1e-12),
    torch: '"RMSprop", lr=0.1, alpha=0.8, momentum=0.5',
  },
  'centred rmsprop': {
    make: () => train.rmsprop(0.1, 0.8, 0.5, 1e-12, true),
    torch: '"RMSprop", lr=0.1, alpha=0.8, momentum=0.5, centered=True',
  },
  'centred rmsprop with a large epsilon': { make: () => train.rmsprop(0.1, 0.8, 0.5, 0.1, true) },
};

export const START = [0.5, -1, 2, 0];
export const GRADIENTS = Array.from({ length: 7 }, (_, step) =>
  START.map((_, index) => Math.sin(1 + step * step + index) * 3 ** (index - 1)),
);

/** A weight after an update with each of the gradients. */
export function descend(optimizer) {
  const weight = tf.variable(tf.tensor(START));
  for (const gradient of GRADIENTS)
    optimizer.applyGradients({ [weight.name]: tf.tensor(gradient) });
  return weight;
}
