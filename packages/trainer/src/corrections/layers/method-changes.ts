// How a table of changes is applied to the classes of TensorFlow.js. Methods are replaced on
// prototypes, so the changes also reach layers and optimizers that were made earlier.
import * as tf from '@tensorflow/tfjs';
import { isBuiltIn, markBuiltIn } from '../built-in.js';

/** Calls the method that was replaced. */
export type Stock = <Result = tf.Tensor>(self: object, ...args: unknown[]) => Result;
/** A layer's input. A model passes even a single tensor in a list. */
export type Inputs = tf.Tensor | tf.Tensor[];

/** The second argument of a layer's `apply` and `call`. */
export interface CallOptions {
  training?: boolean;
  mask?: tf.Tensor | null;
  /** Added by the corrections: whether the call comes from a model that is frozen as a whole. */
  isInFrozenModel?: boolean;
}

/** A replacement for one method of some classes. */
export interface MethodChange {
  /** The classes, or the names under which they are saved. */
  readonly classes: readonly (string | { prototype: object })[];
  readonly method: string;
  /** What stock TensorFlow.js gets wrong. */
  readonly reason: string;
  run(stock: Stock, self: never, ...args: never[]): unknown;
}

type Methods = Record<string, (...args: unknown[]) => never>;

/** Replaces the methods, except those that a user has already replaced. */
export function changeMethods(changes: readonly MethodChange[]): void {
  const { classNameMap } = tf.serialization.SerializationMap.getMap();
  for (const { classes, method, run } of changes) {
    for (const each of classes) {
      const prototype: Methods = (typeof each === 'string' ? classNameMap[each][0] : each)
        .prototype;
      if (!isBuiltIn(prototype[method])) continue;
      // An inherited method is looked up on each call, since it may be replaced later.
      const holder: Methods = Object.hasOwn(prototype, method)
        ? { [method]: prototype[method] }
        : Object.getPrototypeOf(prototype);
      const stock: Stock = (self, ...args) => holder[method].apply(self, args);
      prototype[method] = markBuiltIn(function (this: never, ...args: unknown[]) {
        return run(stock, this, ...(args as never[])) as never;
      });
    }
  }
}

/** A stand-in for an object with some fields changed, on which a stock method can be called. */
export function withFields<Self extends object>(self: Self, fields: object): Self {
  return Object.assign(Object.create(self), fields);
}

export function firstOf(inputs: Inputs): tf.Tensor {
  return Array.isArray(inputs) ? inputs[0] : inputs;
}
