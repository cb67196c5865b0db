import { takeSnapshot } from '../checkpoint/snapshot.js';
import type { Sized } from '../data/source.js';
import { shareWeights } from '../step/across-ranks.js';
import { outline, release } from '../step/tensors.js';
import { afterStep, call, type Loop, noData, requestFor } from './iteration.js';
import { averageOutputs } from './rank-means.js';
import { isSignal } from './signals.js';
import { validate } from './validation.js';

/** What comes next: a batch (none if only other ranks have one), or the reason why not. */
type Turn = { next: Sized<unknown> | undefined } | 'epochEnd' | 'maxIters' | 'stop';

/** Trains from wherever the run's progress stands, to its end or until it is stopped. */
export async function train(loop: Loop): Promise<void> {
  const { cluster, progress, ending, checkpointer, feed } = loop;
  ending.onStop = () => feed.interrupt();
  await call(loop, 'beforeRun');
  checkpointer.start();
  if (progress.isOver)
    loop.logger.info('No step is left. To train further, raise maxEpochs or maxIters.');
  // A validation is due under `valAtStart`, or if this run resumes one that was stopped during a
  // validation.
  if (progress.isValidationDue) await finishIteration(loop);
  while (!progress.isOver && !ending.agree()) await trainEpoch(loop);
  // A signal may have reached one rank during the last validation.
  ending.agree();
  await catchUp(loop);
  await shareFrozenWeights(loop);

  // The data or a validation may have failed. The weights trained until then are still valid.
  const hasFailed = cluster.any(ending.errors.length > 0);
  if (!hasFailed) await call(loop, 'afterTrain');
  if (isSignal(ending.reason) || (hasFailed && checkpointer.isInUse)) checkpointer.request();
  await saveIfAsked(loop);
  if (ending.errors.length > 0) throw ending.errors[0];
  // This collective call throws if another rank has failed.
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
  activity.batchSize = size;
  // Otherwise an async source, such as `tf.data`, would do its work between the hooks, where it is
  // not timed.
  await feed.lend(microtasksDone());
  activity.dataMs = feed.takeWaitMs();
  await call(loop, 'beforeTrainIter');
  const startMs = performance.now();
  try {
    activity.outputs = await loop.step.train(requestFor(loop, size));
  } catch (error) {
    // The cause is often a batch of another form than the step expects, which the error never says.
    loop.logger.warn(`Iteration ${progress.iter + 1} failed on the batch ${outline(batch)}`);
    throw error;
  }
  progress.finishIter();
  const isShared = cluster.worldSize > 1;
  // The buffer takes ownership of the scalars either way. With several ranks, only their means get
  // a weight.
  activity.trainBuffer.adopt(activity.outputs, isShared ? 0 : size, progress.iter);
  if (isShared) {
    const means = await averageOutputs(cluster, activity.outputs, size);
    activity.trainBuffer.adopt(means.values, means.weight, progress.iter);
  }
  await loop.executor.waitForRoom();
  activity.computeMs = performance.now() - startMs;
  await afterStep(loop, 'afterTrainIter', feed);
}

/** Resolves once all pending microtasks have run. */
function microtasksDone(): Promise<void> {
  return new Promise((resolve) => process.nextTick(resolve));
}

/** Validates if that is due, calls `betweenIters`, and saves. A run can be resumed only from here. */
async function finishIteration(loop: Loop): Promise<void> {
  const { progress, weightSet } = loop;
  const trained = progress.isValidationDue ? weightSet.values() : [];
  try {
    if (progress.isValidationDue && (await validateIfGiven(loop))) progress.finishValidation();
    await call(loop, 'betweenIters');
    // The pass was cut short, so a hook that swapped in other weights has had no `afterValEpoch`.
    if (progress.isValidationDue) weightSet.assign(trained);
  } finally {
    trained.forEach(release);
  }
  await saveIfAsked(loop);
}

/** Returns whether the validation finished. One that a signal or an error interrupts stays due. */
async function validateIfGiven(loop: Loop): Promise<boolean> {
  // A resumed run may have been left without its validation data.
  if (loop.valSets.length === 0) return true;
  await catchUp(loop);
  await shareFrozenWeights(loop);
  return validate(loop);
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
      metadata: loop.metadata,
    });
  });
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
    ending.fail(noData('training data'));
    return 'stop';
  }
  if (!loop.settings.stepsPerEpoch) return 'epochEnd';
  feed.nextPass();
  return nextTurn(loop);
}

/** Waits for all pending reads from the device. Throws if a training loss was not finite. */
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
