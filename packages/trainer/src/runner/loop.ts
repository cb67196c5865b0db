import { setImmediate } from 'node:timers/promises';
import { SidelogError } from '@pkg/shared/errors';
import { takeSnapshot } from '../checkpoint/snapshot.js';
import { Feed } from '../data/feed.js';
import type { DataSource, Sized } from '../data/source.js';
import { shareWeights } from '../step/across-ranks.js';
import type { StepRequest } from '../step/step.js';
import { outline, release } from '../step/tensors.js';
import type { AnyContext } from './context.js';
import type { Stage } from './hook.js';
import { MetricBuffer, meansOf } from './log-buffer.js';
import { averageOutputs, mergeTotals } from './rank-means.js';
import type { Run } from './run.js';
import { isSignal } from './signals.js';

/** A run, with the context that its hooks get. */
type Loop = Run & { readonly context: AnyContext };

/** What comes next: a batch (none if only other ranks have one), or the reason why not. */
type Turn = { next: Sized<unknown> | undefined } | 'epochEnd' | 'maxIters' | 'stop';

/** Trains from wherever the run's progress stands, to its end or until it is stopped. */
export async function train(run: Run, context: AnyContext): Promise<void> {
  const loop: Loop = { ...run, context };
  const { cluster, progress, ending, checkpointer, feed } = loop;
  ending.onStop = () => feed.interrupt();
  await call(loop, 'beforeRun');
  checkpointer.start();
  // The run that this one goes on from was stopped in the middle of a validation.
  if (progress.isValidationDue) await finishIteration(loop);
  while (!progress.isOver && !ending.agree()) await trainEpoch(loop);
  // A signal may have reached one rank during the last validation.
  ending.agree();
  await catchUp(loop);
  await shareFrozenWeights(loop);

  // The data or a validation has failed. What has been trained until then is sound.
  const hasFailed = cluster.any(ending.errors.length > 0);
  if (!hasFailed) await call(loop, 'afterTrain');
  if (isSignal(ending.reason) || (hasFailed && checkpointer.isInUse)) checkpointer.request();
  await saveIfAsked(loop);
  if (ending.errors.length > 0) throw ending.errors[0];
  // This hears of the failure of another rank.
  if (hasFailed) cluster.any(false);
}

async function trainEpoch(loop: Loop): Promise<void> {
  await call(loop, 'beforeTrainEpoch');
  let turn = await nextTurn(loop);
  while (typeof turn === 'object') {
    await trainIter(loop, turn.next);
    turn = await nextTurn(loop);
    // After an epoch's last iteration, the epoch's end comes first.
    if (turn === 'epochEnd' || turn === 'maxIters') break;
    await finishIteration(loop);
    if (loop.ending.agree()) return;
  }
  if (turn !== 'stop') await endEpoch(loop, turn === 'epochEnd');
}

async function endEpoch(loop: Loop, isWhole: boolean): Promise<void> {
  const { progress, settings } = loop;
  if (progress.isLastEpoch) await loop.step.finish?.();
  await call(loop, 'afterTrainEpoch');
  if (isWhole && !settings.stepsPerEpoch) loop.feed.nextPass();
  progress.finishEpoch(isWhole);
  await finishIteration(loop);
}

async function trainIter(loop: Loop, next: Sized<unknown> | undefined): Promise<void> {
  const { cluster, feed, progress, activity } = loop;
  const { batch, size } = feed.take(next);
  activity.batch = batch;
  // An async source, such as `tf.data`, would otherwise do its work unseen between the hooks.
  await feed.lend(microtasksDone());
  activity.dataMs = feed.takeWaitMs();
  await call(loop, 'beforeTrainIter');
  try {
    activity.outputs = await loop.step.train(requestFor(loop, size));
  } catch (error) {
    // The cause is often a batch of another form than the step expects, which the error never says.
    loop.logger.warn(`Iteration ${progress.iter + 1} failed on the batch ${outline(batch)}`);
    throw error;
  }
  progress.finishIter();
  const isShared = cluster.worldSize > 1;
  // The buffer owns the scalars either way, but across ranks it is their means that count.
  activity.trainBuffer.adopt(activity.outputs, isShared ? 0 : size, progress.iter);
  if (isShared) {
    const means = await averageOutputs(cluster, activity.outputs, size);
    activity.trainBuffer.adopt(means.values, means.size, progress.iter);
  }
  await afterStep(loop, 'afterTrainIter', feed);
}

async function afterStep(loop: Loop, stage: Stage, feed: Feed): Promise<void> {
  const { activity, context } = loop;
  // This comes before the hooks, so that the timer counts it as part of the step.
  await loop.executor.waitForRoom();
  await call(loop, stage);
  activity.endIter();
  await activity.logBuffer.endIter((reading) => context.afterRead(reading, () => {}));
  await loop.background.check();
  // Reading a tensor does not yield on the CPU, so timers and signals would starve.
  await feed.lend(setImmediate());
}

/** Resolves when all work that waits for nothing outside the thread has been done. */
function microtasksDone(): Promise<void> {
  return new Promise((resolve) => process.nextTick(resolve));
}

/** Validates if that is due, calls `betweenIters`, and saves. A run can be resumed only from here. */
async function finishIteration(loop: Loop): Promise<void> {
  const { progress, val, weightSet } = loop;
  const trained = progress.isValidationDue ? weightSet.values() : [];
  try {
    if (progress.isValidationDue && (!val || (await validate(loop, val))))
      progress.finishValidation();
    await call(loop, 'betweenIters');
    // The pass was cut short, so a hook that swapped in other weights has had no `afterValEpoch`.
    if (progress.isValidationDue) weightSet.assign(trained);
  } finally {
    trained.forEach(release);
  }
  await saveIfAsked(loop);
}

function saveIfAsked(loop: Loop): Promise<void> | undefined {
  const { checkpointer, progress, feed, activity, logs } = loop;
  if (!checkpointer.isAsked()) return undefined;
  return checkpointer.save(JSON.stringify(progress.toStored()), async () => {
    await catchUp(loop);
    return takeSnapshot(loop, {
      progress: progress.toStored(),
      position: feed.position,
      seed: loop.seed,
      subRun: logs?.events.subRun,
      logDirs: logs?.logDirs,
      epochLength: progress.limits.epochLength,
      valMetrics: activity.valMetrics,
    });
  });
}

/** Says whether the pass was finished. One that a signal or an error cuts short stays due. */
async function validate(loop: Loop, source: DataSource<unknown>): Promise<boolean> {
  const { cluster, progress, activity, ending, seed } = loop;
  await catchUp(loop);
  await shareFrozenWeights(loop);
  if (cluster.any(ending.isUrgent)) return false;

  const { rank, worldSize } = cluster;
  const feed = new Feed(source, { seed, rank, worldSize }, { pass: progress.epoch, offset: 0 });
  const validation = { innerIter: 0, buffer: new MetricBuffer() };
  const window = validation.buffer.window();
  const { onStop } = ending;
  ending.onStop = () => ending.isUrgent && feed.interrupt();
  activity.validation = validation;
  const restoreLayerStates = loop.layerStates.setAside();
  try {
    await call(loop, 'beforeValEpoch');
    await validateBatches(loop, feed).catch((error) => ending.fail(error));
    await loop.background.finish();
    if (cluster.any(ending.isUrgent)) return false;
    if (!cluster.any(validation.innerIter > 0)) {
      ending.fail(noData('validation'));
      return false;
    }
    await validation.buffer.settle();
    const means = Object.entries(meansOf(mergeTotals(cluster, window.totals)));
    activity.valMetrics = Object.fromEntries(
      means.filter((entry): entry is [string, number] => typeof entry[1] === 'number'),
    );
    await call(loop, 'afterValEpoch');
    return true;
  } catch (error) {
    // The other ranks may be waiting in one of these hooks, so they cannot all go on to a save.
    if (worldSize > 1) throw error;
    ending.fail(error);
    return false;
  } finally {
    activity.endIter();
    feed.close();
    validation.buffer.dispose();
    activity.validation = undefined;
    restoreLayerStates();
    ending.onStop = onStop;
  }
}

async function validateBatches(loop: Loop, feed: Feed): Promise<void> {
  const { activity, ending } = loop;
  const validation = activity.validation as NonNullable<typeof activity.validation>;
  while (!ending.isUrgent) {
    const next = await feed.peek();
    if (!next) return;
    const { batch, size } = feed.take(next);
    if (size === 0) continue;
    activity.batch = batch;
    await call(loop, 'beforeValIter');
    activity.outputs = loop.step.validate(requestFor(loop, size));
    validation.buffer.adopt(activity.outputs, size);
    validation.innerIter++;
    await afterStep(loop, 'afterValIter', feed);
  }
}

async function nextTurn(loop: Loop): Promise<Turn> {
  const { cluster, feed, progress, ending } = loop;
  if (progress.isEpochFull) return 'epochEnd';
  if (progress.isAtMaxIters) return 'maxIters';
  const next = ending.isStopping
    ? undefined
    : await feed.peek().catch((error) => void ending.fail(error));
  if (ending.agree()) return 'stop';
  if (cluster.any(next !== undefined)) return { next };
  if (feed.position.offset === 0) {
    ending.fail(noData('training'));
    return 'stop';
  }
  if (!loop.settings.stepsPerEpoch) return 'epochEnd';
  feed.nextPass();
  return nextTurn(loop);
}

function requestFor({ context, activity }: Loop, size: number): StepRequest {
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

/** Waits for all that is on its way from the device. Throws if a training loss was not finite. */
async function catchUp({ background, activity }: Loop): Promise<void> {
  await background.finish();
  await activity.trainBuffer.assertFinite();
}

/** Batch normalisation's moving statistics drift apart across ranks, and rank 0's are saved. */
async function shareFrozenWeights({ cluster, weightSet }: Loop): Promise<void> {
  const trainable = new Set(weightSet.trainable());
  await shareWeights(
    cluster,
    weightSet.all.filter((weight) => !trainable.has(weight)),
  );
}

function call({ hooks, context }: Loop, stage: Stage): Promise<void> {
  return hooks.call(stage, context);
}

function noData(kind: string): SidelogError {
  return new SidelogError(
    'ERR_INVALID_DATA',
    `The ${kind} data gave no batch. A generator object can be read only once: ` +
      'pass the generator function instead, and it is called for each pass',
  );
}
