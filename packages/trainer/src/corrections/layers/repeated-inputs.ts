// Outside training, a model disposes of a tensor after its last use. It counts the layers that use
// the tensor, but counts down for each use, so one that goes into a layer twice is disposed of early.
import * as tf from '@tensorflow/tfjs';
import { type MethodChange, withFields } from './method-changes.js';
import { warnNotOnStock } from './reports.js';
import { aliases, inputsOf, inRunningOrder } from './running-order.js';

const checked = new WeakSet<tf.LayersModel>();

export const REPEATED_INPUTS: MethodChange[] = [
  'call',
  'execute',
  'predictLoop',
  'makeTestFunction',
].map((method) => ({
  classes: [tf.LayersModel],
  method,
  reason: 'A tensor that goes into one layer twice, as in self-attention, is disposed of too early',
  run(stock, model: tf.LayersModel, ...args: unknown[]) {
    if (!checked.has(model)) aliasRepeats(model);
    checked.add(model);
    return stock(model, ...args);
  },
}));

function aliasRepeats(model: tf.LayersModel): void {
  const order = inRunningOrder(model.outputs, model.inputs);
  for (const [position, output] of order.entries()) {
    const inputs = inputsOf(output);
    const isRepeat = (input: tf.SymbolicTensor, index: number): boolean =>
      inputs.indexOf(input) < index;
    const repeats = inputs.filter(isRepeat);
    if (repeats.length === 0) continue;
    Object.assign(output, {
      inputs: inputs.map((input, at) => (isRepeat(input, at) ? aliasOf(input, output, at) : input)),
    });
    const isNeededLater = (input: tf.SymbolicTensor): boolean =>
      ![...model.inputs, ...model.outputs].includes(input) &&
      order.slice(position + 1).some((later) => inputsOf(later).includes(input));
    if (repeats.some(isNeededLater))
      warnNotOnStock(
        output.sourceLayer.name,
        'a tensor that a layer takes twice and a later one takes too',
      );
  }
}

/**
 * A model finds a value by the tensor's id, which the alias shares, and counts uses by its name. It
 * does not run an input layer, and never disposes of what a stateful one gave.
 */
function aliasOf(
  input: tf.SymbolicTensor,
  user: tf.SymbolicTensor,
  index: number,
): tf.SymbolicTensor {
  const inputLayer = tf.layers.inputLayer({ inputShape: [], name: 'alias' });
  const sourceLayer = Object.defineProperty(inputLayer, 'stateful', { value: true });
  const alias = withFields(input, { name: `${user.name}/${index}`, inputs: [], sourceLayer });
  aliases.set(alias, input);
  return alias;
}
