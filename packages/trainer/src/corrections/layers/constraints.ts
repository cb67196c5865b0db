// Stock TensorFlow.js applies a weight's constraint when the weight is loaded, but not in training.
import * as tf from '@tensorflow/tfjs';
import type { MethodChange } from './method-changes.js';
import { refusal } from './reports.js';

interface Constraint {
  apply(weight: tf.Tensor): tf.Tensor;
  rate?: number;
  getClassName?(): string;
}

interface LayerWeight {
  readonly originalName: string;
  readonly constraint: Constraint | null;
}

/** The layers' weights that have a constraint, by their variable. */
const constrained = new WeakMap<tf.Tensor, LayerWeight>();
/** The `dataId`s of values already constrained, so that nested updates apply a constraint once. */
const projections = new WeakSet<object>();
let isSuspended = false;

/** Runs an update, and then applies the constraints of those variables that it changed. */
export function keepingConstraints<Result>(
  variables: readonly tf.Variable[],
  update: () => Result,
): Result {
  const watched = isSuspended ? [] : variables.filter((variable) => constrained.has(variable));
  const before = watched.map(({ dataId }) => dataId);
  const result = update();
  watched.forEach((variable, index) => {
    if (variable.dataId !== before[index] && !projections.has(variable.dataId)) project(variable);
  });
  return result;
}

/** Runs an update and applies no constraints, for a caller that applies them itself. */
export function withoutConstraints(update: () => void): void {
  const wasSuspended = isSuspended;
  isSuspended = true;
  try {
    update();
  } finally {
    isSuspended = wasSuspended;
  }
}

function project(variable: tf.Variable): void {
  const { constraint, originalName } = constrained.get(variable) as LayerWeight;
  if (!constraint) return;
  if (constraint.getClassName?.() === 'MinMaxNorm' && constraint.rate !== 1) {
    throw refusal(
      originalName,
      `the constraint minMaxNorm has a rate of ${constraint.rate}. TensorFlow.js applies it once ` +
        'more on loading, so the saved model would predict differently. Use a rate of 1',
    );
  }
  tf.tidy(() => variable.assign(constraint.apply(variable)));
  projections.add(variable.dataId);
}

export const CONSTRAINTS: MethodChange[] = [
  {
    classes: [tf.LayerVariable],
    method: 'read',
    reason: 'An optimizer sees only variables, and cannot find their constraints',
    run(stock, weight: LayerWeight) {
      const variable = stock(weight);
      if (weight.constraint) constrained.set(variable, weight);
      return variable;
    },
  },
  {
    classes: [tf.Optimizer],
    method: 'minimize',
    reason: "A user's optimizer must keep constraints too, as in `model.fit`",
    run: (stock, optimizer: tf.Optimizer, loss: unknown, cost: unknown, list?: tf.Variable[]) =>
      keepingConstraints(list ?? Object.values(tf.engine().registeredVariables), () =>
        stock(optimizer, loss, cost, list),
      ),
  },
];
