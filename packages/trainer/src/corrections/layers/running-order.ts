import type * as tf from '@tensorflow/tfjs';

type Symbolic = tf.SymbolicTensor;

/** The stand-ins that repeated-inputs.ts has put among layers' inputs, each with its original. */
export const aliases: WeakMap<Symbolic, Symbolic> = new WeakMap();

/** The tensors that went into the layer that gave this one. */
export function inputsOf({ inputs }: Symbolic): Symbolic[] {
  return inputs.map((input) => aliases.get(input) ?? input);
}

/**
 * The tensors between the inputs and the outputs, in the order in which a stock model computes
 * them. It computes a layer's last input first.
 */
export function inRunningOrder(outputs: Symbolic[], inputs: Symbolic[]): Symbolic[] {
  const done = new Set(inputs);
  const pending = outputs.toReversed();
  while (pending.length > 0) {
    const missing = inputsOf(pending[pending.length - 1]).filter((input) => !done.has(input));
    if (missing.length > 0) pending.push(...missing);
    else done.add(pending.pop() as Symbolic);
  }
  return [...done].slice(inputs.length);
}
