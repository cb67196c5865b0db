// TensorFlow.js optimizers have no common way to set a rate, and their own `getWeights` and
// `setWeights` throw (Adamax) or are inexact (Adam). So this file works on their fields.
import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';

const BUILT_IN = ['SGD', 'Momentum', 'RMSProp', 'Adagrad', 'Adadelta', 'Adam', 'Adamax'];

interface Fields extends Record<string, unknown> {
  learningRate?: unknown;
  setLearningRate?(rate: number): void;
  iterations_?: number;
}

interface Slot {
  originalName: string;
  variable: tf.Tensor;
}

/** An optimizer's state. Slots go by the position of the gradient. */
export interface OptimizerState {
  className: string;
  baseLr: number;
  currentLr: number;
  iterations: number;
  /** Of a built-in optimizer: each field that is a variable or a list of slots. */
  fields?: Record<string, tf.Tensor | Slot[]>;
  /** Of any other: what its `getWeights` gives. */
  weights?: { name: string; tensor: tf.Tensor }[];
}

const fieldsOf = (optimizer: tf.Optimizer): Fields => optimizer as unknown as Fields;
/**
 * Remembers each base rate, so that an optimizer that is reused in a second run does not start from
 * its decayed rate.
 */
const scheduled = new WeakMap<tf.Optimizer, { base: number; current: number }>();

/** The present rate, or NaN for an optimizer that does not have it as a number. */
export function learningRateOf(optimizer: tf.Optimizer): number {
  const { learningRate } = fieldsOf(optimizer);
  return typeof learningRate === 'number' ? learningRate : Number.NaN;
}

/** The rate that the user gave the optimizer. */
export function baseRateOf(optimizer: tf.Optimizer): number {
  const rates = scheduled.get(optimizer);
  return rates?.current === learningRateOf(optimizer) ? rates.base : learningRateOf(optimizer);
}

export function setLearningRate(optimizer: tf.Optimizer, rate: number): void {
  const fields = fieldsOf(optimizer);
  if (rate === fields.learningRate) return;
  if (typeof fields.learningRate !== 'number' && !fields.setLearningRate) {
    throw new SidelogError(
      'ERR_INVALID_OPTION',
      'The optimizer has no number in learningRate, so a schedule or currentLr would have no effect on it',
    );
  }
  if (!(Number.isFinite(rate) && rate >= 0)) {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `A learning rate must be a finite number of at least 0, got ${rate}`,
    );
  }
  scheduled.set(optimizer, { base: baseRateOf(optimizer), current: rate });
  if (fields.setLearningRate) fields.setLearningRate(rate);
  else fields.learningRate = rate;
}

/** The state. Its tensors are live, except that `getWeights` may make some for the caller. */
export async function optimizerState(optimizer: tf.Optimizer): Promise<OptimizerState> {
  const state = {
    className: optimizer.getClassName(),
    baseLr: baseRateOf(optimizer),
    currentLr: learningRateOf(optimizer),
    iterations: optimizer.iterations,
  };
  if (!BUILT_IN.includes(state.className)) {
    return { ...state, weights: await optimizer.getWeights() };
  }
  const fields = Object.entries(optimizer).filter(
    ([, value]) => value instanceof tf.Variable || (Array.isArray(value) && value[0]?.variable),
  );
  return { ...state, fields: Object.fromEntries(fields) };
}

/** Restores the state, whose tensors stay the caller's. A rate that the user changed is kept. */
export async function restoreOptimizer(
  optimizer: tf.Optimizer,
  state: OptimizerState,
): Promise<void> {
  const fields = fieldsOf(optimizer);
  if (state.baseLr === baseRateOf(optimizer)) setLearningRate(optimizer, state.currentLr);
  if (state.weights) await optimizer.setWeights(state.weights);
  fields.iterations_ = state.iterations;
  for (const [name, saved] of Object.entries(state.fields ?? {})) {
    if (Array.isArray(saved)) {
      for (const { variable } of fields[name] as Slot[]) variable.dispose();
      fields[name] = saved.map((slot) => ({ ...slot, variable: slot.variable.variable(false) }));
    } else (fields[name] as tf.Variable).assign(saved);
  }
}
