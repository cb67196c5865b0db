import { integer } from '@pkg/shared/options';
import * as v from 'valibot';
import type { Outputs } from '../step/outputs.js';
import type { BatchContext, HookContext, StepContext, TensorBatch } from './context.js';

/** The named priorities. The lowest number runs first. */
const PRIORITIES = {
  HIGHEST: 0,
  VERY_HIGH: 10,
  HIGH: 30,
  ABOVE_NORMAL: 40,
  NORMAL: 50,
  BELOW_NORMAL: 60,
  LOW: 70,
  VERY_LOW: 90,
  LOWEST: 100,
} as const;

/** A number from 0 to 100, or the name of one. */
export type Priority = number | keyof typeof PRIORITIES;

const prioritySchema: v.GenericSchema<Priority, number> = v.pipe(
  v.custom<Priority>(() => true),
  v.transform((priority) =>
    typeof priority === 'string'
      ? (PRIORITIES[priority.toUpperCase() as keyof typeof PRIORITIES] ?? priority)
      : priority,
  ),
  v.check(
    (priority) => v.is(integer(0, 100), priority),
    `a whole number from 0 to 100 or one of ${Object.keys(PRIORITIES).join(', ')}`,
  ),
);

/** Any object with some of these methods. The runner awaits those that return a promise. */
export interface Hook<Batch = TensorBatch, Out = Outputs> {
  /** Lowest first; ties run in the order given. The default is `'NORMAL'`. */
  readonly priority?: Priority;
  /** Names the hook's state in a checkpoint. The default is the name of its class. */
  readonly name?: string;
  /**
   * Leaves the hook out of `evaluate`. Set it on a hook that uses validation results to steer
   * training.
   */
  readonly trainingOnly?: boolean;
  /** Once, after any checkpoint has been restored. */
  beforeRun?(context: HookContext<Batch, Out>): unknown;
  /** Also when a run resumes in mid-epoch, with `innerIter` above 0. */
  beforeTrainEpoch?(context: HookContext<Batch, Out>): unknown;
  beforeTrainIter?(context: BatchContext<Batch, Out>): unknown;
  afterTrainIter?(context: StepContext<Batch, Out>): unknown;
  /**
   * When the data or `maxIters` ends the epoch. It is not called after a stop, since a resumed run
   * finishes that epoch.
   */
  afterTrainEpoch?(context: HookContext<Batch, Out>): unknown;
  beforeValEpoch?(context: HookContext<Batch, Out>): unknown;
  beforeValIter?(context: BatchContext<Batch, Out>): unknown;
  afterValIter?(context: StepContext<Batch, Out>): unknown;
  /** After a whole pass, with its means in `context.valMetrics`. */
  afterValEpoch?(context: HookContext<Batch, Out>): unknown;
  /** After an iteration and all that follows from it: the epoch's end, and validation. */
  betweenIters?(context: HookContext<Batch, Out>): unknown;
  /** Once, when training has ended or been stopped without an error. */
  afterTrain?(context: HookContext<Batch, Out>): unknown;
  /** Once, however the run ends. */
  afterRun?(context: HookContext<Batch, Out>): unknown;
  /** What a checkpoint should hold: arrays and plain objects of primitives, typed arrays and tensors. */
  saveState?(): unknown;
  /** Restores what {@link saveState} returned, before `beforeRun`. The hook owns the tensors. */
  loadState?(state: never): unknown;
}

/** A hook as plain data: a registered `type`, and the options for its constructor. */
export interface HookConfig {
  type: string;
  [option: string]: unknown;
}

/** A hook that works with any batch. */
export type AnyHook = Hook<unknown, Outputs>;

export const VAL_STAGES: readonly Stage[] = [
  'beforeValEpoch',
  'beforeValIter',
  'afterValIter',
  'afterValEpoch',
];

export const STAGES = [
  'beforeRun',
  'beforeTrainEpoch',
  'beforeTrainIter',
  'afterTrainIter',
  'afterTrainEpoch',
  'beforeValEpoch',
  'beforeValIter',
  'afterValIter',
  'afterValEpoch',
  'betweenIters',
  'afterTrain',
  'afterRun',
] as const;

export type Stage = (typeof STAGES)[number];

/** What every built-in hook takes. */
export interface HookOptions {
  /** Overrides the hook's usual priority. */
  priority?: Priority;
}

/** The schema of a built-in hook's `priority` option. */
export function priorityOption(
  usual: Priority,
): v.OptionalSchema<v.GenericSchema<Priority, number>, Priority> {
  return v.optional(prioritySchema, usual);
}
