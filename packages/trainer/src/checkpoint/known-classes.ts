// Remembers a model's class names, so that data that numbers the classes differently is refused.
import type * as tf from '@tensorflow/tfjs';
import { classesOf } from '../data/source.js';

type Classes = readonly string[] | undefined;

const known = new WeakMap<tf.LayersModel, Classes>();

/**
 * Call it when a model is trained or gets weights loaded. Passing no classes forgets the earlier
 * ones.
 */
export function rememberClasses(model: tf.LayersModel | undefined, classes: Classes): void {
  if (model) known.set(model, classes);
}

/**
 * The classes from a model's last training or loaded weights, or else those that it was loaded
 * with.
 */
export function knownClassesOf(model: tf.LayersModel | undefined): Classes {
  return model && (known.has(model) ? known.get(model) : classesOf(model.getUserDefinedMetadata()));
}
