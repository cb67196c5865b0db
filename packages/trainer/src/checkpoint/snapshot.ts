import type * as tf from '@tensorflow/tfjs';
import type { LayerState, LayerStates } from '../corrections/layers/layer-state.js';
import type { Cluster } from '../distributed/cluster.js';
import type { Freezing } from '../step/freezing.js';
import type { Stepper } from '../step/step.js';
import { assignValues } from '../step/tensors.js';
import type { Weight, WeightSet } from '../step/weights.js';
import { copyOut } from './copies.js';
import type { Snapshot, StoredWeight } from './format.js';
import { checkWeights } from './mismatch.js';
import {
  assignSlots,
  loadOptimizer,
  type StoredOptimizer,
  storeOptimizer,
} from './optimizer-state.js';
import { fromPlain, toPlain } from './plain-state.js';

/** Something that puts its own state into checkpoints, such as a hook. */
export interface Stateful {
  saveState?(): unknown;
  loadState?(state: never): unknown;
}

/** The parts of a run that training changes. */
export interface Trained {
  readonly cluster: Cluster;
  readonly model: tf.LayersModel | undefined;
  readonly weightSet: WeightSet;
  readonly freezing: Freezing;
  readonly layerStates: LayerStates;
  readonly optimizer: tf.Optimizer;
  readonly step: Stepper;
  readonly hooks: { readonly stateful: ReadonlyMap<string, Stateful> };
}

/** The parts of a snapshot that say where the run stands. */
export type RunPosition = Pick<
  Snapshot,
  | 'progress'
  | 'position'
  | 'seed'
  | 'subRun'
  | 'logDirs'
  | 'epochLength'
  | 'valMetrics'
  | 'metadata'
>;

/** Copies all of a run's state to the host. Every rank takes part, and rank 0 gets the result. */
export async function takeSnapshot(
  trained: Trained,
  position: RunPosition,
): Promise<Snapshot | undefined> {
  const { cluster, model, weightSet, freezing, step } = trained;
  const steps = cluster.gather(await toPlain(step.saveState?.(), 'the step'));
  const layerStates = cluster.gather(await toPlain(trained.layerStates.save(), 'the layers'));
  if (cluster.rank > 0) return undefined;

  const hooks: Snapshot['hooks'] = {};
  for (const [key, hook] of trained.hooks.stateful)
    hooks[key] = await toPlain(await hook.saveState?.(), key);
  const trainable = new Set(weightSet.trainable());
  const [optimizer, ...weights] = await Promise.all([
    storeOptimizer(trained.optimizer, weightSet.all),
    ...weightSet.all.map((weight) => storeWeight(weight, trainable.has(weight))),
  ]);
  return {
    ...structuredClone(position),
    model: model && { topology: model.toJSON() as string, weightCount: weightSet.modelCount },
    weights,
    freezing: freezing.save(),
    optimizer,
    steps,
    layerStates,
    hooks,
  };
}

/** Puts back the weights, the optimizer and the state of the step and the hooks. */
export async function restoreSnapshot(trained: Trained, snapshot: Snapshot): Promise<void> {
  const { cluster, weightSet, freezing, step } = trained;
  checkWeights(weightSet.all, snapshot.weights);
  const optimizerState = fromPlain(snapshot.optimizer) as StoredOptimizer;
  await loadOptimizer(trained.optimizer, optimizerState);
  assignSlots(trained.optimizer, optimizerState, weightSet.all);
  snapshot.weights.forEach(({ values, trainingValues = values }, index) => {
    assignValues(weightSet.all[index].variable, trainingValues);
  });
  freezing.restore(
    snapshot.freezing,
    snapshot.weights.map(({ trainable }) => trainable),
  );
  trained.layerStates.restore(
    fromPlain(snapshot.layerStates?.[cluster.rank] ?? []) as LayerState[],
  );

  const { steps } = snapshot;
  // A rank that is new has no gradients of its own to add up.
  const stepState = steps[cluster.rank] ?? (steps[0] && { ...steps[0], sums: [], samples: 0 });
  if (stepState) step.loadState?.(fromPlain(stepState) as never);
  for (const [key, hook] of trained.hooks.stateful) {
    if (key in snapshot.hooks) await hook.loadState?.(fromPlain(snapshot.hooks[key]) as never);
  }
}

async function storeWeight(
  { name, variable, average }: Weight,
  trainable: boolean,
): Promise<StoredWeight> {
  const { shape, dtype } = variable;
  const weight = { name, shape, dtype: dtype as StoredWeight['dtype'], trainable };
  const [values, averages] = await Promise.all([copyOut(variable), average && copyOut(average)]);
  return averages ? { ...weight, values: averages, trainingValues: values } : { ...weight, values };
}
