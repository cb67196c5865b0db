import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import * as tf from '@tensorflow/tfjs';
import type { Run } from '../runner/loop.js';
import { type OptimizerState, optimizerState, restoreOptimizer } from '../step/optimizer.js';
import { assignValues, tensorsIn } from '../step/tensors.js';
import type { Weight } from '../step/weights.js';
import type { Snapshot, StoredWeight } from './format.js';
import { fromPlain, toPlain } from './plain-state.js';

/** Copies all of a run's state to the host. Every rank takes part, and rank 0 gets the result. */
export async function takeSnapshot({
  state,
  step,
  feed,
  hooks,
}: Run): Promise<Snapshot | undefined> {
  await state.catchUp();
  const steps = state.gather(await toPlain(step.saveState?.(), 'the step'));
  if (state.rank > 0) return undefined;

  const hookStates: Snapshot['hooks'] = {};
  for (const [key, hook] of hooks.stateful)
    hookStates[key] = await toPlain(await hook.saveState?.(), key);
  const optimizer = await storeOptimizer(state.optimizer);
  const trainable = new Set(state.weightSet.trainable());
  return {
    progress: { ...state.progress },
    position: { ...feed.position },
    seed: state.seed,
    subRun: state.subRun,
    epochLength: state.epochLength,
    valMetrics: { ...state.valMetrics },
    model: state.model && {
      topology: state.model.toJSON() as string,
      weightCount: state.weightSet.modelCount,
    },
    weights: await Promise.all(state.weights.map((each) => storeWeight(each, trainable.has(each)))),
    optimizer,
    steps,
    hooks: hookStates,
  };
}

async function storeWeight(
  { name, variable, average }: Weight,
  trainable: boolean,
): Promise<StoredWeight> {
  const { shape, dtype } = variable;
  const weight = { name, shape, dtype: dtype as StoredWeight['dtype'], trainable };
  const values = await variable.data();
  return average
    ? { ...weight, values: await average.data(), trainingValues: values }
    : { ...weight, values };
}

/** Puts a run where a snapshot was taken. */
export async function restoreSnapshot(
  { state, step, feed, hooks }: Run,
  snapshot: Snapshot,
): Promise<void> {
  checkWeights(state.weights, snapshot.weights);
  await loadOptimizer(state.optimizer, fromPlain(snapshot.optimizer) as OptimizerState);
  snapshot.weights.forEach(({ values, trainingValues = values }, index) => {
    assignValues(state.weights[index].variable, trainingValues);
  });
  const { progress, position, valMetrics, steps } = snapshot;
  Object.assign(state, { progress, valMetrics, startIter: progress.iter });
  feed.position = position;

  const sameRanks = steps.length === state.worldSize;
  // A rank that is new has no gradients of its own to add up.
  const stepState = steps[state.rank] ?? (steps[0] && { ...steps[0], sums: [], samples: 0 });
  if (stepState) step.loadState?.(fromPlain(stepState) as never);
  if (position.offset > 0 && !(sameRanks && snapshot.epochLength === state.epochLength)) {
    state.logger.warn(
      'The data, batch size or number of ranks has changed, so this epoch starts again',
    );
    position.offset = 0;
    progress.innerIter = 0;
  }
  for (const [key, hook] of hooks.stateful) {
    if (key in snapshot.hooks) await hook.loadState?.(fromPlain(snapshot.hooks[key]) as never);
  }
}

/** An optimizer's state as plain data. */
export async function storeOptimizer(optimizer: tf.Optimizer): Promise<unknown> {
  const state = await optimizerState(optimizer);
  const plain = await toPlain(state, 'the optimizer');
  // `getWeights` makes a new tensor for the count of iterations.
  tf.dispose(state.weights?.find(({ name }) => name === 'iter')?.tensor);
  return plain;
}

/** Restores an optimizer, and disposes of the saved state's tensors. */
export async function loadOptimizer(optimizer: tf.Optimizer, saved: OptimizerState): Promise<void> {
  try {
    const className = optimizer.getClassName();
    if (saved.className !== className) {
      throw mismatch(`its optimizer is ${saved.className} and this run's is ${className}`);
    }
    await restoreOptimizer(optimizer, saved);
  } finally {
    tf.dispose(tensorsIn(saved));
  }
}

function checkWeights(weights: readonly Weight[], stored: StoredWeight[]): void {
  for (let index = 0; index < Math.max(weights.length, stored.length); index++) {
    const mine =
      weights[index] && summarise({ ...weights[index].variable, name: weights[index].name });
    const theirs = stored[index] && summarise(stored[index]);
    // The number in a generated name, as in `dense_Dense3`, depends on what else the process built.
    const [a, b] = [mine, theirs].map((line) =>
      line?.replace(/(_[A-Z][A-Za-z0-9]*?)\d+(?=[/'])/g, '$1'),
    );
    if (a !== b)
      throw mismatch(`it has ${theirs ?? 'no weight'} where this run has ${mine ?? 'none'}`);
  }
}

function summarise({
  name,
  dtype,
  shape,
}: {
  name: string;
  dtype: string;
  shape: number[];
}): string {
  return `the weight ${describe(name)} (${dtype} [${shape}])`;
}

function mismatch(fault: string): SidelogError {
  return new SidelogError('ERR_CHECKPOINT_MISMATCH', `The checkpoint is not of this run: ${fault}`);
}
