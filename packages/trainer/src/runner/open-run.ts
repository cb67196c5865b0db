import { randomInt } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { s3Mirror } from '@pkg/s3-sync';
import { codeOf } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { MANIFEST, type Snapshot } from '../checkpoint/format.js';
import { restoreSnapshot, takeSnapshot } from '../checkpoint/snapshot.js';
import { CheckpointStore } from '../checkpoint/store.js';
import { Feed } from '../data/feed.js';
import { shareWeights } from '../distributed/averaging.js';
import { customStep } from '../step/custom-step.js';
import { Executor } from '../step/executor.js';
import { GradientStep } from '../step/gradient-step.js';
import type { Step } from '../step/step.js';
import { lazyBackend } from '../trace/lazy/lazy-backend.js';
import type { HookList } from './hook-list.js';
import { FileLogger, timestamp } from './logger.js';
import type { Run } from './loop.js';
import { type RunData, refuse, type Settings } from './options.js';
import type { RunState } from './run-state.js';
import { claimSubRun, openWriters } from './sub-run.js';

/** Has a chore done when the run ends, before those that were given earlier. */
type Defer = (chore: () => unknown) => void;

/** Gets all that a run needs, restores any checkpoint, and sees that the ranks start alike. */
export async function openRun(
  settings: Settings,
  data: RunData<unknown>,
  state: RunState,
  hooks: HookList,
  defer: Defer,
): Promise<Run> {
  const { cluster } = state;
  defer(() => state.trainBuffer.dispose());
  defer(() => state.endIter());
  const executor = createExecutor(settings, state);
  defer(() => executor.dispose());
  const step = createStep(settings, state, executor, defer);
  const { store, snapshot: found } =
    state.rank === 0 ? await openFiles(settings, state, defer) : {};
  // Only rank 0 need see a disk or S3.
  const { snapshot, seed, workDir } = cluster.broadcast({
    snapshot: found,
    seed: found?.seed ?? settings.seed ?? randomInt(2 ** 31),
    workDir: state.workDir,
  });
  Object.assign(state, { seed, workDir });

  const feed = new Feed(data.train, state);
  defer(() => feed.close());
  const run: Run = { settings, state, hooks, executor, step, feed, val: data.val };
  state.feed = feed;
  if (snapshot) await restoreSnapshot(run, snapshot);
  else await shareWeights(cluster, state.weights);

  let saved = JSON.stringify(state.progress);
  state.saveCheckpoint = async (request) => {
    const now = JSON.stringify(state.progress);
    if (now === saved) return;
    saved = now;
    const snapshot = await takeSnapshot(run);
    if (snapshot) await store?.save(snapshot, request);
  };
  return run;
}

function createExecutor(settings: Settings, state: RunState): Executor {
  if (settings.precision === 'bf16' && !lazyBackend()) {
    throw refuse(`precision: 'bf16' needs the xla backend, and this is ${tf.getBackend()}`);
  }
  // The run's logger does not exist yet.
  return new Executor(settings, {
    info: (line) => state.logger.info(line),
    warn: (line) => state.logger.warn(line),
  });
}

function createStep(settings: Settings, state: RunState, executor: Executor, defer: Defer): Step {
  const { loss, trainStep, valStep } = settings;
  if (loss) {
    const step = new GradientStep({ ...settings, loss }, state.weightSet, state.cluster, executor);
    defer(() => step.dispose());
    return step;
  }
  if (state.worldSize > 1) {
    throw refuse(
      'several ranks need a loss function: the gradients of trainStep cannot be averaged',
    );
  }
  return customStep(trainStep, valStep, executor);
}

async function openFiles(
  { workDir, s3Dir, s3Options, resume = false, quiet = false }: Settings,
  state: RunState,
  defer: Defer,
): Promise<{ store?: CheckpointStore; snapshot?: Snapshot }> {
  const mirror = s3Dir ? s3Mirror(s3Dir, { ...s3Options, last: [MANIFEST] }) : undefined;
  const directory = makeWorkDir(workDir);
  const logger = new FileLogger(directory, quiet);
  defer(() => logger.close());
  Object.assign(state, { workDir: directory, logger });

  const place = { workDir: directory, s3Dir, s3Options };
  const store = new CheckpointStore(place, state);
  defer(() => store.close());
  const { snapshot, others } = await store.open(resume);
  const { subRun = '', isRetry } = snapshot
    ? { subRun: snapshot.subRun, isRetry: false }
    : claimSubRun(place, others, resume);
  if (subRun) logger.info(`An earlier run logged here, so this one is ${subRun} in TensorBoard`);
  // What the earlier attempt logged after its checkpoint is about to be logged again.
  const purgeStep = snapshot ? snapshot.progress.iter + 1 : isRetry ? 0 : undefined;
  const { root, writer } = await openWriters({ logDir: directory, mirror, purgeStep }, subRun);
  store.writer = root;
  defer(() => root.close());
  defer(() => store.finish());
  Object.assign(state, { writer, subRun, purgeStep });
  // A destination that cannot be written should fail now, not hours from now.
  if (mirror) await root.sync();
  return { store, snapshot };
}

function makeWorkDir(given = process.env.SM_OUTPUT_DATA_DIR): string {
  mkdirSync(given || 'runs', { recursive: true });
  if (given) return resolve(given);
  for (let attempt = 1; ; attempt++) {
    const directory = resolve('runs', timestamp() + (attempt > 1 ? `-${attempt}` : ''));
    try {
      mkdirSync(directory);
      return directory;
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
  }
}
