// Which fields of a TensorFlow.js layer a guard ignores, and which layers cannot be recorded.
import * as tf from '@tensorflow/tfjs';
import { carriesState } from '../../corrections/layers/layer-state.js';
import type { GuardRules } from './guard.js';

/** Fields that are bookkeeping, that only building or the loss uses, or that each call resets. */
const IGNORED_FIELD =
  /^(inboundNodes|outboundNodes|_refCount|_losses|stateSpec)$|(Initializer|Regularizer|[dD]ropoutMask)$/;
/** A model's other fields describe its fixed graph, or belong to `compile` and `fit`. */
const MODEL_FIELDS = ['layers', 'model', 'outputs', 'built', 'trainable_', 'apply', 'call'];

export const LAYER_RULES: GuardRules = {
  ignores: (object, field) =>
    object instanceof tf.LayersModel ? !MODEL_FIELDS.includes(field) : IGNORED_FIELD.test(field),

  refuses: (object) =>
    object instanceof tf.layers.Layer &&
    (!object.built || carriesState(object) || 'randomGenerator' in object),
};
