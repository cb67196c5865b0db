// An evaluation is a run that only validates.
import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { release } from '../step/tensors.js';
import { WeightSet } from '../step/weights.js';
import { executeRun } from './execute-run.js';
import type { HookList } from './hook-list.js';
import { call, type Loop } from './iteration.js';
import type { Job } from './open-run.js';
import type { GivenSettings } from './options.js';
import { validate } from './validation.js';

/** Gives the means of one pass, and leaves every weight as it was, whatever the step and hooks do. */
export async function evaluate(
  given: GivenSettings,
  job: Omit<Job, 'train'>,
  hooks: HookList,
): Promise<Record<string, number>> {
  const weightSet = new WeightSet(given.model, given.variables);
  const before = weightSet.values();
  // The context and the step's information always have an optimizer. This one is never used.
  const optimizer = given.optimizer ?? tf.train.sgd(0);
  try {
    const settings = { ...given, optimizer, seed: given.seed ?? 0, valAtStart: false };
    const { valMetrics } = await executeRun(settings, job, hooks, validateOnce);
    return valMetrics;
  } finally {
    for (const [index, { variable }] of weightSet.all.entries())
      if (variable.dataId !== before[index].dataId) variable.assign(before[index]);
    before.forEach(release);
    if (!given.optimizer) optimizer.dispose();
  }
}

async function validateOnce(loop: Loop): Promise<void> {
  const { cluster, ending } = loop;
  await call(loop, 'beforeRun');
  if (await validate(loop)) return;
  ending.agree();
  if (ending.errors.length > 0) throw ending.errors[0];
  // This collective call throws if another rank has failed.
  if (ending.reason === undefined) cluster.any(false);
  throw new SidelogError('ERR_STOPPED', `${ending.reason} came before the end of the data`);
}
