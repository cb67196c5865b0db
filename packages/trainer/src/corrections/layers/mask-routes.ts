// A stock model gives each layer the last mask that it saw, whichever branch that came from, and
// loses masks at some layers. A model that this affects is refused, because a fix here would make
// it predict differently in a browser.
import * as tf from '@tensorflow/tfjs';
import { refusal, warnNotOnStock } from './reports.js';
import { inputsOf, inRunningOrder } from './running-order.js';

type Layer = tf.layers.Layer;
type Symbolic = tf.SymbolicTensor;

/** The mask that a tensor should have. */
interface Mask {
  /** The output of the layer that made the mask. */
  readonly origin: Symbolic;
  /** Whether a stock model has dropped it on the way. */
  readonly isLost?: boolean;
  /** Whether it has passed a layer such as `add`, where stock gives it a wrong shape. */
  readonly isMerged?: boolean;
}

export const ELEMENTWISE_MERGES: string[] = ['Add', 'Multiply', 'Average', 'Maximum', 'Minimum'];

const checked = new WeakSet<tf.LayersModel>();

/** Throws if a layer of the model would get another mask than its input's. */
export function checkMaskRoutes(model: tf.LayersModel): void {
  if (checked.has(model)) return;
  followMasks(model);
  checked.add(model);
}

/** Checks each layer, and gives the mask of the model's first output. */
function followMasks(model: tf.LayersModel): Mask | undefined {
  const masks = new Map<Symbolic, Mask | undefined>();
  // The mask that a stock model would give to the current layer.
  let actual: Mask | undefined;
  for (const tensor of inRunningOrder(model.outputs, model.inputs)) {
    const given = inputsOf(tensor).map((input) => masks.get(input));
    if (given.some((mask) => mask && !mask.isLost))
      actual = given[0]?.isLost ? undefined : given[0];
    checkLayer(tensor, given[0], actual);
    masks.set(tensor, maskOf(tensor, given));
  }
  return masks.get(model.outputs[0]);
}

/** Compares the mask that a layer should get with the one that a stock model gives it. */
function checkLayer(output: Symbolic, expected: Mask | undefined, actual: Mask | undefined): void {
  const layer = output.sourceLayer;
  const refuse = (fault: string): never => {
    throw refusal(layer.name, `TensorFlow.js would ${fault}`);
  };
  const className = layer.getClassName();
  if (className === 'GlobalAveragePooling1D' && expected) {
    refuse(
      `ignore the mask of ${expected.origin.sourceLayer.name} and average the padding too. ` +
        'Take a masked mean in a layer of your own, or end the mask with a reshape layer',
    );
  }
  if (className === 'Softmax' && actual && output.shape.at(-1) === actual.origin.shape[1]) {
    refuse(
      `apply the mask of ${actual.origin.sourceLayer.name} to the classes. ` +
        "Use activation({ activation: 'softmax' })",
    );
  }
  if (!isRecurrent(layer)) return;
  if (expected && expected.origin !== actual?.origin) {
    refuse(
      `lose the mask of ${expected.origin.sourceLayer.name} before this layer. Make the mask in ` +
        'the same model, and put the masked input of a merging layer first',
    );
  }
  if (actual && !expected && !fitsInput(actual, inputsOf(output)[0])) {
    refuse(
      `apply the mask of ${actual.origin.sourceLayer.name}, which belongs to another sequence. ` +
        'Put a masking layer before this one, or leave out that mask',
    );
  }
  if (!actual?.isMerged) return;
  // Stock throws on the merged mask's shape, unless it happens to broadcast along the units.
  const { cell }: tf.RNN = Reflect.get(layer, 'forwardLayer') ?? layer;
  if ([cell.stateSize].flat().every((units) => units === 1 || units === actual.origin.shape[1])) {
    refuse(
      'apply a mask that has passed a merging layer to the units, and not to the steps. ' +
        'Merge with concatenate, or use another number of units',
    );
  }
  warnNotOnStock(layer.name, 'a mask that has passed a merging layer');
}

function maskOf(output: Symbolic, given: (Mask | undefined)[]): Mask | undefined {
  const layer = output.sourceLayer;
  const className = layer.getClassName();
  if (className === 'Masking' || Reflect.get(layer, 'maskZero')) return { origin: output };
  const mask = given.find(Boolean);
  if (layer instanceof tf.LayersModel) {
    const inner = followMasks(layer);
    return inner && { ...inner, isLost: true };
  }
  if (!mask || !layer.supportsMasking || className === 'Dot') return undefined;
  if (isRecurrent(layer)) return output.rank < output.inputs[0].rank ? undefined : given[0];
  if (!ELEMENTWISE_MERGES.includes(className)) return mask;
  return given[0] ? { ...mask, isMerged: true } : { ...mask, isLost: true };
}

/** Whether the input comes from the masked sequence, and has as many steps. */
function fitsInput({ origin }: Mask, input: Symbolic): boolean {
  return origin.shape[1] === input.shape[1] && inRunningOrder([input], []).includes(origin);
}

function isRecurrent(layer: Layer): boolean {
  return layer instanceof tf.layers.RNN || layer.getClassName() === 'Bidirectional';
}
