import * as tf from '@tensorflow/tfjs';
import { isBuiltIn } from '../../corrections/built-in.js';

type Fields = Record<string, unknown>;

/** Says which parts of an object decide what its methods do. */
export interface GuardRules {
  /** Whether a field has no effect on what the methods do. */
  ignores(object: object, field: string): boolean;
  /** Whether an object keeps state that a recording would miss. */
  refuses?(object: object): boolean;
}

/** The methods through which a layer or an optimizer is called. Users patch these on prototypes. */
const ENTRY_POINTS = ['apply', 'call', 'applyGradients'];

/**
 * A snapshot of the settings of a layer or an optimizer, and of everything inside it. As long as
 * the object matches the snapshot, it does the same ops for the same inputs.
 */
export class Guard {
  /** False if any of the object's code is a user's, or if the rules refuse a part of it. */
  readonly isRecordable: boolean;
  /** The layers, cells, activations and optimizers that the object is made of, itself included. */
  readonly parts: object[] = [];
  // These lists hold one entry for each field, and are flat because they are checked on every step.
  readonly #objects: Fields[] = [];
  readonly #fields: string[] = [];
  readonly #values: unknown[] = [];
  /** The positions of the fields that hold tensors. A tensor may change, but not its spec. */
  readonly #tensorPositions: number[] = [];
  readonly #fieldCounts: number[] = [];

  constructor(root: object, rules: GuardRules) {
    const seen = new Set<object>();
    const visit = (object: object): boolean => {
      if (seen.has(object)) return true;
      seen.add(object);
      const isPart = hasBehaviour(object);
      let isRecordable = !isPart || (hasBuiltInClass(object) && !rules.refuses?.(object));
      if (isPart) {
        this.parts.push(object);
        this.#fieldCounts.push(Object.keys(object).length);
      }
      const inherited = isPart ? ENTRY_POINTS : Array.isArray(object) ? ['length'] : [];
      for (const field of [...Object.keys(object), ...inherited]) {
        if (rules.ignores(object, field)) continue;
        const value = (object as Fields)[field];
        // Layers with tied weights hold one variable twice.
        if (value instanceof tf.Tensor && !(value instanceof tf.Variable && seen.has(value)))
          this.#tensorPositions.push(this.#values.length);
        if (value instanceof tf.Variable) seen.add(value);
        this.#objects.push(object as Fields);
        this.#fields.push(field);
        this.#values.push(value);
        if (typeof value === 'function') isRecordable &&= isBuiltIn(value);
        else if (hasSettings(value)) isRecordable &&= visit(value);
      }
      return isRecordable;
    };
    this.isRecordable = visit(root);
  }

  /** Returns the tensors that the object holds, or `undefined` if its settings have changed. */
  check(): tf.Tensor[] | undefined {
    const [objects, fields, values] = [this.#objects, this.#fields, this.#values];
    for (let index = 0; index < values.length; index++) {
      const value = objects[index][fields[index]];
      if (Object.is(value, values[index])) continue;
      if (!areAlike(value, values[index])) return undefined;
      values[index] = value;
    }
    const hasNewField = this.parts.some(
      (part, index) => Object.keys(part).length !== this.#fieldCounts[index],
    );
    return hasNewField
      ? undefined
      : this.#tensorPositions.map((index) => values[index] as tf.Tensor);
  }

  /** Runs `work` with the settings as they were, and gives it the tensors that the object held. */
  withSnapshot<Result>(work: (tensors: tf.Tensor[]) => Result): Result {
    const changes = this.#values
      .map((value, index) => ({ object: this.#objects[index], field: this.#fields[index], value }))
      .filter(({ object, field, value }) => !Object.is(object[field], value));
    const exchange = (): void => {
      for (const change of changes)
        [change.object[change.field], change.value] = [change.value, change.object[change.field]];
    };
    exchange();
    try {
      return work(this.#tensorPositions.map((index) => this.#values[index] as tf.Tensor));
    } finally {
      exchange();
    }
  }
}

/**
 * Whether the guard must look inside a value. Other objects, such as symbolic tensors, never
 * change, so comparing them by identity is enough.
 */
function hasSettings(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  return (
    Array.isArray(value) ||
    Object.getPrototypeOf(value) === Object.prototype ||
    value instanceof tf.LayerVariable ||
    hasBehaviour(value)
  );
}

/** A user's activation or constraint need not extend any class, so this goes by the methods. */
function hasBehaviour(object: object): boolean {
  return ENTRY_POINTS.some((method) => method in object);
}

function hasBuiltInClass(object: object): boolean {
  const prototype = Object.getPrototypeOf(object);
  if (prototype === null || prototype === Object.prototype) return true;
  const members = Object.values(Object.getOwnPropertyDescriptors(prototype));
  const functions = members.map(({ value, get }) => value ?? get);
  return (
    functions.every((each) => typeof each !== 'function' || isBuiltIn(each)) &&
    hasBuiltInClass(prototype)
  );
}

/**
 * Whether one tensor may replace another without a new recording. A variable may not, since a
 * recording depends on which fields share the same variable.
 */
function areAlike(a: unknown, b: unknown): boolean {
  return (
    !(a instanceof tf.Variable || b instanceof tf.Variable) &&
    a instanceof tf.Tensor &&
    b instanceof tf.Tensor &&
    a.dtype === b.dtype &&
    tf.util.arraysEqual(a.shape, b.shape)
  );
}
