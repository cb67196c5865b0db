// What iterations of training and of validation have in common.
import { setImmediate } from 'node:timers/promises';
import { SidelogError } from '@pkg/shared/errors';
import type { Feed } from '../data/feed.js';
import type { StepRequest } from '../step/step.js';
import type { AnyContext } from './context.js';
import type { Stage } from './hook.js';
import type { Run } from './run.js';

/** A run, with the context that its hooks get. */
export type Loop = Run & { readonly context: AnyContext };

export function call({ hooks, context }: Loop, stage: Stage): Promise<void> {
  return hooks.call(stage, context);
}

export function requestFor({ context, activity }: Loop, size: number): StepRequest {
  const { batch, mode, iter, epoch, optimizer, seed, rank } = context;
  const { validation } = activity;
  return {
    batch,
    size,
    info: { training: !validation, iter, epoch, optimizer },
    seed: `${seed} ${mode} ${iter} ${validation?.innerIter ?? 0} ${rank}`,
    gradients: activity.wantsGradients ? activity.gradients : undefined,
  };
}

/** Calls the hooks that follow a step, and releases the step's batch and outputs. */
export async function afterStep(loop: Loop, stage: Stage, feed: Feed): Promise<void> {
  const { activity, context } = loop;
  await call(loop, stage);
  activity.endIter();
  await activity.logBuffer.endIter((reading) => context.afterRead(reading, () => {}));
  await loop.background.check();
  // Reading a tensor does not yield on the CPU, so timers and signals would starve.
  await feed.lend(setImmediate());
}

/** @param what Such as `training data`. */
export function noData(what: string): SidelogError {
  return new SidelogError(
    'ERR_INVALID_DATA',
    `The ${what} gave no batch. A generator object can be read only once: ` +
      'pass the generator function instead, and it is called for each pass',
  );
}
