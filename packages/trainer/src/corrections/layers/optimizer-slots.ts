// A stock optimizer finds a variable's slots, such as its momentum, by the position of its
// gradient. When the set of gradients changes, variables get each other's slots.
import * as tf from '@tensorflow/tfjs';

/** A gradient, or a variable that has none this time. */
export interface NamedGradient {
  name: string;
  tensor: tf.Tensor | null | undefined;
}

/** What `applyGradients` takes. */
export type Gradients = NamedGradient[] | tf.NamedTensorMap;
/** The variable that owns each slot. `undefined` is a restored slot with no known owner yet. */
export type SlotOwners = (tf.Variable | undefined)[];

const owners = new WeakMap<object, SlotOwners>();

export function listOf(gradients: Gradients): NamedGradient[] {
  return Array.isArray(gradients)
    ? gradients
    : Object.entries(gradients).map(([name, tensor]) => ({ name, tensor }));
}

export function variableOf({ name }: NamedGradient): tf.Variable {
  return tf.engine().registeredVariables[name];
}

export function slotOwnersOf(optimizer: object): SlotOwners {
  return owners.get(optimizer) ?? [];
}

export function setSlotOwners(optimizer: object, variables: SlotOwners): void {
  owners.set(optimizer, variables);
}

/** Puts each gradient at its variable's position. A new variable takes the first free one. */
export function inSlotOrder(optimizer: object, gradients: Gradients): NamedGradient[] {
  const variables = slotOwnersOf(optimizer);
  owners.set(optimizer, variables);
  const given = new Map(listOf(gradients).map((gradient) => [variableOf(gradient), gradient]));
  const known = new Set(variables);
  for (const variable of given.keys()) {
    if (known.has(variable)) continue;
    const gap = variables.indexOf(undefined);
    variables[gap < 0 ? variables.length : gap] = variable;
  }
  return variables.map(
    (variable) =>
      given.get(variable as tf.Variable) ?? { name: variable?.name ?? '', tensor: null },
  );
}
