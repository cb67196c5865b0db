// Remembers what a model's class numbers stand for, so that data that numbers them otherwise is refused.
import type * as tf from '@tensorflow/tfjs';
import { classesOf } from '../data/source.js';

type Classes = readonly string[] | undefined;

const known = new WeakMap<tf.LayersModel, Classes>();

/** Call it when a model is trained or filled. With no classes, any earlier ones no longer hold. */
export function rememberClasses(model: tf.LayersModel | undefined, classes: Classes): void {
  if (model) known.set(model, classes);
}

/** The classes that a model was last trained on or filled for, or else those that it was loaded with. */
export function knownClassesOf(model: tf.LayersModel | undefined): Classes {
  return model && (known.has(model) ? known.get(model) : classesOf(model.getUserDefinedMetadata()));
}
