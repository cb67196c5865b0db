import { setImmediate } from 'node:timers/promises';
import { SidelogError } from '@pkg/shared/errors';
import { Feed } from '../data/feed.js';
import type { DataSource, Sized } from '../data/source.js';
import { averageOutputs, mergeTotals, shareWeights } from '../distributed/averaging.js';
import type { Executor } from '../step/executor.js';
import { type Outputs, releaseUnlogged } from '../step/outputs.js';
import type { Step, StepRequest } from '../step/step.js';
import { outline } from '../step/tensors.js';
import { isEvery, type Stage } from './hook.js';
import type { HookList } from './hook-list.js';
import { MetricBuffer, meansOf } from './log-buffer.js';
import type { Settings } from './options.js';
import type { RunState } from './run-state.js';
import { isSignal } from './signals.js';

/** What a run is made of, once it has opened. */
export interface Run {
  readonly settings: Settings;
  readonly state: RunState;
  readonly hooks: HookList;
  readonly executor: Executor;
  readonly step: Step;
  readonly feed: Feed;
  readonly val: DataSource<unknown> | undefined;
}

/** What comes next: a batch (none if only other ranks have one), or the reason why not. */
type Turn = { next: Sized<unknown> | undefined } | 'epochEnd' | 'maxIters' | 'stop';

/** Trains from wherever the run's progress stands, to its end or until it is stopped. */
export async function train(run: Run): Promise<void> {
  const { state } = run;
  await call(run, 'beforeRun');
  // A signal cut the validation of the run that this one goes on from.
  if (state.progress.validationDue) await rest(run);
  while (!isOver(state, state.epoch) && !state.agreeToStop()) await trainEpoch(run);
  // A signal may have reached one rank during the last validation.
  state.agreeToStop();
  await state.catchUp();
  await shareFrozenWeights(state);
  await call(run, 'afterTrain');
}

async function trainEpoch(run: Run): Promise<void> {
  const { state, feed, settings } = run;
  await call(run, 'beforeTrainEpoch');
  let turn = await nextTurn(run);
  while (typeof turn === 'object') {
    await trainIter(run, feed.take(turn.next));
    state.progress.validationDue = state.validates && isEvery(state.iter, settings.valEveryIters);
    turn = await nextTurn(run);
    // After an epoch's last iteration, the epoch's end comes first.
    if (turn === 'epochEnd' || turn === 'maxIters') break;
    await rest(run);
    if (state.agreeToStop()) return;
  }
  if (turn !== 'stop') await endEpoch(run, turn === 'epochEnd');
}

async function endEpoch(run: Run, isWhole: boolean): Promise<void> {
  const { state, settings } = run;
  const { progress } = state;
  const isLast = isOver(state, state.epoch + 1);
  if (isLast) await run.step.finish?.();
  await call(run, 'afterTrainEpoch');
  if (isWhole && !settings.stepsPerEpoch) run.feed.nextPass();
  const interval = settings.valEveryEpochs ?? (settings.valEveryIters ? undefined : 1);
  progress.epochEnded = isWhole;
  progress.validationDue ||= state.validates && (isLast || isEvery(state.epoch + 1, interval));
  await rest(run);
}

async function trainIter(run: Run, { batch, size }: Sized<unknown>): Promise<void> {
  const { state } = run;
  state.batch = batch;
  await call(run, 'beforeTrainIter');
  let outputs: Outputs;
  try {
    outputs = await run.step.train(requestFor(state, size));
  } catch (error) {
    // The cause is often a batch of another form than the step expects, which the error never says.
    state.logger.warn(`Iteration ${state.iter + 1} failed on the batch ${outline(batch)}`);
    throw error;
  }
  state.outputs = outputs;
  state.progress.iter++;
  state.progress.innerIter++;
  const isShared = state.worldSize > 1;
  // The buffer owns the scalars either way, but across ranks it is their means that count.
  state.trainBuffer.adopt(outputs, isShared ? 0 : size, state.iter);
  if (isShared) {
    const means = await averageOutputs(state.cluster, outputs, size);
    state.trainBuffer.adopt(means.values, means.size, state.iter);
  }
  await endIter(run, 'afterTrainIter');
}

async function endIter(run: Run, stage: Stage): Promise<void> {
  const { state } = run;
  try {
    // This comes before the hooks, so that the timer counts it as part of the step.
    await run.executor.waitForRoom();
    await call(run, stage);
    await state.logBuffer.endIter((reading) => state.afterRead(reading, () => {}));
  } finally {
    releaseUnlogged(state.outputs ?? {});
    state.endIter();
  }
  state.background.check();
  // Reading a tensor does not yield on the CPU, so timers and signals would starve.
  await setImmediate();
}

/** Does what is owed after an iteration, up to the point from which a run can be resumed. */
async function rest(run: Run): Promise<void> {
  const { progress } = run.state;
  if (progress.validationDue && run.val) await validate(run, run.val);
  else progress.validationDue = false;
  if (progress.epochEnded && !progress.validationDue) {
    Object.assign(progress, { epoch: progress.epoch + 1, innerIter: 0, epochEnded: false });
  }
  await call(run, 'betweenIters');
}

async function validate(run: Run, source: DataSource<unknown>): Promise<void> {
  const { state } = run;
  await state.catchUp();
  await shareFrozenWeights(state);
  const feed = new Feed(source, state);
  const validation = { innerIter: 0, buffer: new MetricBuffer() };
  const window = validation.buffer.window();
  feed.position.pass = state.epoch;
  Object.assign(state, { validation, feed });
  try {
    await call(run, 'beforeValEpoch');
    while (!isSignal(state.stopReason)) {
      const next = await feed.peek();
      if (!next) break;
      const { batch, size } = feed.take(next);
      if (size === 0) continue;
      state.batch = batch;
      await call(run, 'beforeValIter');
      state.outputs = run.step.validate(requestFor(state, size));
      validation.buffer.adopt(state.outputs, size);
      validation.innerIter++;
      await endIter(run, 'afterValIter');
    }
    await state.background.finish();
    if (state.cluster.any(isSignal(state.stopReason))) return;
    if (!state.cluster.any(validation.innerIter > 0)) throw noData('validation');
    await validation.buffer.settle();
    const means = Object.entries(meansOf(mergeTotals(state.cluster, window.totals)));
    state.valMetrics = Object.fromEntries(
      means.filter((entry): entry is [string, number] => typeof entry[1] === 'number'),
    );
    await call(run, 'afterValEpoch');
    state.progress.validationDue = false;
  } finally {
    feed.close();
    validation.buffer.dispose();
    Object.assign(state, { validation: undefined, feed: run.feed });
  }
}

async function nextTurn(run: Run): Promise<Turn> {
  const { state, feed } = run;
  if (state.innerIter > 0 && state.innerIter === state.epochLength) return 'epochEnd';
  if (state.iter === state.maxIters) return 'maxIters';
  const next = state.stopReason === undefined ? await feed.peek() : undefined;
  if (state.agreeToStop()) return 'stop';
  if (state.cluster.any(next !== undefined)) return { next };
  if (feed.position.offset === 0) throw noData('training');
  if (!run.settings.stepsPerEpoch) return 'epochEnd';
  feed.nextPass();
  return nextTurn(run);
}

function requestFor(state: RunState, size: number): StepRequest {
  const { batch, mode, iter, epoch, optimizer, validation } = state;
  return {
    batch,
    size,
    info: { training: !validation, iter, epoch, optimizer },
    seed: `${state.seed} ${mode} ${iter} ${validation?.innerIter ?? 0} ${state.rank}`,
    gradients: state.wantsGradients ? state.gradients : undefined,
  };
}

function isOver({ iter, maxIters, maxEpochs }: RunState, epochs: number): boolean {
  return (
    (maxIters !== undefined && iter >= maxIters) || (maxEpochs !== undefined && epochs >= maxEpochs)
  );
}

/** Batch normalisation's moving statistics drift apart across ranks, and rank 0's are saved. */
async function shareFrozenWeights({ cluster, weights, weightSet }: RunState): Promise<void> {
  const trainable = new Set(weightSet.trainable());
  await shareWeights(
    cluster,
    weights.filter((weight) => !trainable.has(weight)),
  );
}

function call({ hooks, state }: Run, stage: Stage): Promise<void> {
  return hooks.call(stage, state);
}

function noData(kind: string): SidelogError {
  return new SidelogError(
    'ERR_INVALID_DATA',
    `The ${kind} data gave no batch. A generator object can be read only once: ` +
      'pass the generator function instead, and it is called for each pass',
  );
}
