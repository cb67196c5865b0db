// What must be known of the layers of TensorFlow.js to record them.
import * as tf from '@tensorflow/tfjs';
import type { GuardRules } from './guard.js';

/** Bookkeeping, what only building or the loss uses, and what each call sets afresh. */
const IGNORED_FIELD =
  /^(inboundNodes|outboundNodes|_refCount|_losses|stateSpec)$|(Initializer|Regularizer|[dD]ropoutMask)$/;
/** A model's other fields describe its fixed graph, or belong to `compile` and `fit`. */
const MODEL_FIELDS = ['layers', 'model', 'outputs', 'built', 'apply', 'call'];
/** These draw their cell's dropout masks anew on each call. A cell elsewhere keeps its first. */
const RENEW_MASKS = ['SimpleRNN', 'GRU', 'LSTM', 'ConvLSTM2D'];

interface Cell {
  dropout?: number;
  recurrentDropout?: number;
  dropoutMask?: tf.Tensor | tf.Tensor[] | null;
  recurrentDropoutMask?: tf.Tensor | tf.Tensor[] | null;
}

export const LAYER_RULES: GuardRules = {
  ignores: (object, field) =>
    object instanceof tf.LayersModel ? !MODEL_FIELDS.includes(field) : IGNORED_FIELD.test(field),

  refuses(object, parent) {
    if (!(object instanceof tf.layers.Layer)) return false;
    const { dropout, recurrentDropout } = object as Cell;
    const keepsMasks =
      object instanceof tf.layers.RNNCell &&
      Boolean(dropout || recurrentDropout) &&
      !RENEW_MASKS.includes((parent as tf.layers.Layer | undefined)?.getClassName() ?? '');
    const isStateful = object instanceof tf.layers.RNN && object.stateful;
    return !object.built || isStateful || keepsMasks || 'randomGenerator' in object;
  },
};

/** Disposes of the dropout masks that a traced call has left on recurrent cells. */
export function dropMasks(parts: object[]): void {
  for (const cell of parts as Cell[]) {
    for (const field of ['dropoutMask', 'recurrentDropoutMask'] as const) {
      if (!cell[field]) continue;
      tf.dispose(cell[field]);
      cell[field] = null;
    }
  }
}
