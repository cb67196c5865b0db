// Outside training, a model disposes of a tensor after its last use. It starts from the number of
// layers that take the tensor, but counts down for every use. So a tensor that one layer takes twice
// is disposed of too early. The cure is to give that layer an alias for each use but one.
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
    // The last use keeps the original, because a model computes a layer's inputs from last to first.
    // In another order, the layers before this one could get other masks than on stock.
    const isRepeat = (input: tf.SymbolicTensor, index: number): boolean =>
      index < inputs.lastIndexOf(input);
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
 * A stand-in for an input, whose use does not count. It has the input's id, by which a model finds
 * values, and a name of its own, by which a model counts uses. Its source is a stateful input layer,
 * so the model neither computes it nor disposes of it.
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
