import { randomInt } from 'node:crypto';
import * as tf from '@tensorflow/tfjs';
import { Checkpointer } from '../checkpoint/checkpointer.js';
import { MANIFEST, PATH_START, type Snapshot, type StoredProgress } from '../checkpoint/format.js';
import { Retention } from '../checkpoint/retention.js';
import { restoreSnapshot } from '../checkpoint/snapshot.js';
import { CheckpointStore, findEarlier } from '../checkpoint/store.js';
import { LayerStates } from '../corrections/layers/layer-state.js';
import { Feed } from '../data/feed.js';
import { classesOf, type DataSource, lengthOf } from '../data/source.js';
import type { Cluster } from '../distributed/cluster.js';
import type { Deadline } from '../run-directory/deadline.js';
import { FileLogger, type Logger, SILENT_LOGGER } from '../run-directory/logger.js';
import { makeWorkDir } from '../run-directory/place.js';
import { RunDirectory } from '../run-directory/run-directory.js';
import { shareWeights } from '../step/across-ranks.js';
import { customStep } from '../step/custom-step.js';
import { Executor } from '../step/executor.js';
import { Freezing } from '../step/freezing.js';
import { GradientStep } from '../step/gradient-step.js';
import { baseRateOf } from '../step/optimizer.js';
import type { Stepper } from '../step/step.js';
import { WeightSet } from '../step/weights.js';
import { runsAhead } from '../trace/lazy/lazy-backend.js';
import { Activity } from './activity.js';
import { Background } from './background.js';
import type { Ending } from './ending.js';
import type { HookList } from './hook-list.js';
import { refuse, type Settings } from './options.js';
import { RunProgress } from './progress.js';
import type { Run } from './run.js';
import { RunLogs } from './run-logs.js';
import type { ValSet } from './val-sets.js';

/** Where a runner's training ended. */
export interface Ended {
  readonly workDir: string;
  readonly subRun: string;
  readonly logDirs: Record<string, string> | undefined;
  readonly iter: number;
  readonly epoch: number;
}

/** What a run is to do. Without training data it is an evaluation. */
export interface Job {
  readonly train?: DataSource<unknown>;
  readonly valSets: readonly ValSet[];
  /** The names of the classes that the model is trained on, if the data has them. */
  readonly classes?: readonly string[];
  /** Whether it has a work directory. Without one it only prints. */
  readonly hasFiles: boolean;
  /** For an evaluation after training: that training run, whose logs it adds to. */
  readonly after?: Ended;
}

/** What exists before a run has opened. */
export interface Opening {
  readonly settings: Settings;
  readonly job: Job;
  readonly hooks: HookList;
  readonly cluster: Cluster;
  readonly ending: Ending;
  readonly deadline: Deadline;
  /** Registers a clean-up. They run in reverse order when the run ends, even if it fails to open. */
  defer(cleanup: () => unknown): void;
  /** Called as soon as there is a logger. */
  onLogger(logger: Logger): void;
}

/** What rank 0 has on disk and in S3. */
interface Files {
  readonly workDir: string;
  readonly logger: Logger;
  readonly logs?: RunLogs;
  readonly retention?: Retention;
  readonly store?: CheckpointStore;
  readonly snapshot?: Snapshot;
}

/**
 * Opens everything that a run needs, restores any checkpoint, and makes all ranks start from the
 * same state.
 */
export async function openRun(opening: Opening): Promise<Run> {
  const { settings, job, hooks, cluster, ending, defer } = opening;
  const { train, valSets } = job;
  checkMachine(opening);
  // Only rank 0 needs access to a disk or S3.
  const files = cluster.rank === 0 ? await openFiles(opening) : undefined;
  const { snapshot, seed, workDir } = cluster.broadcast({
    snapshot: files?.snapshot,
    seed: files?.snapshot?.seed ?? settings.seed ?? randomInt(2 ** 31),
    workDir: files?.workDir as string,
  });
  const logger = files?.logger ?? SILENT_LOGGER;

  const { model, optimizer } = settings;
  const baseLr = baseRateOf(optimizer);
  const weightSet = new WeightSet(model, settings.variables);
  const executor = new Executor(settings, logger);
  defer(() => executor.dispose());
  const step = createStep(settings, weightSet, cluster, executor);
  defer(() => step.dispose?.());
  const freezing = new Freezing(weightSet);
  if (train) defer(() => freezing.close());
  const layerStates = new LayerStates(weightSet.models);
  const trained = { cluster, model, weightSet, freezing, layerStates, optimizer, step, hooks };
  if (snapshot) await restoreSnapshot(trained, snapshot);
  else await shareWeights(cluster, weightSet.all);

  const epochLength = settings.stepsPerEpoch ?? (train && lengthOf(train, cluster.worldSize));
  const progress = new RunProgress(
    { ...settings, epochLength, validates: valSets.length > 0 },
    snapshot?.progress ?? (job.after && progressAt(job.after)),
  );
  const position = { pass: 0, offset: 0, ...snapshot?.position };
  const isSameData =
    snapshot?.steps.length === cluster.worldSize && snapshot.epochLength === epochLength;
  if (position.offset > 0 && !isSameData) {
    logger.warn('The data, batch size or number of ranks has changed, so this epoch starts again');
    position.offset = 0;
    progress.restartEpoch();
  }
  const feed = new Feed(
    train ?? [],
    { seed, rank: cluster.rank, worldSize: cluster.worldSize },
    position,
  );
  defer(() => feed.close());
  const activity = new Activity(snapshot?.valMetrics);
  defer(() => activity.dispose());

  const point = JSON.stringify(progress.toStored());
  return Object.freeze({
    ...trained,
    settings,
    executor,
    feed,
    valSets,
    isEvaluation: !train,
    classes: job.classes ?? classesOf(valSets[0]?.source),
    metadata: train && metadataOf(settings, job),
    progress,
    activity,
    background: new Background(),
    ending,
    checkpointer: new Checkpointer(
      cluster,
      files?.retention ?? new Retention(),
      files?.store,
      point,
    ),
    logger,
    logs: files?.logs,
    seed,
    workDir,
    startIter: progress.iter,
    baseLr,
  });
}

function progressAt({ iter, epoch }: Ended): StoredProgress {
  return { iter, epoch, innerIter: 0, epochEnded: false, validationDue: false };
}

/**
 * Merges the metadata. The runner's option overrides the data's class names, which override the
 * model's own metadata.
 */
function metadataOf({ model, metadata }: Settings, { classes }: Job): string | undefined {
  const all = { ...model?.getUserDefinedMetadata(), ...(classes && { classes }), ...metadata };
  return Object.keys(all).length > 0 ? JSON.stringify(all) : undefined;
}

function checkMachine({ settings: { precision, loss }, job, cluster }: Opening): void {
  if (precision === 'bf16' && !runsAhead()) {
    throw refuse(`precision: 'bf16' needs the xla backend, and this is ${tf.getBackend()}`);
  }
  if (job.train && !loss && cluster.worldSize > 1) {
    throw refuse(
      'several ranks need a loss function: the gradients of trainStep cannot be averaged',
    );
  }
}

function createStep(
  settings: Settings,
  weights: WeightSet,
  cluster: Cluster,
  executor: Executor,
): Stepper {
  const { loss, trainStep, valStep } = settings;
  return loss
    ? new GradientStep({ ...settings, loss }, weights, cluster, executor)
    : customStep(trainStep, valStep, weights, executor);
}

async function openFiles(opening: Opening): Promise<Files> {
  const { settings, job, ending, deadline, defer, onLogger } = opening;
  const { s3Dir, s3Options, resume = false, quiet = false } = settings;
  const workDir = job.hasFiles ? makeWorkDir(job.after?.workDir ?? settings.workDir) : undefined;
  const logger = new FileLogger(workDir, quiet);
  defer(() => logger.close());
  onLogger(logger);
  if (!workDir) return { workDir: process.cwd(), logger };

  const directory = await RunDirectory.open(
    { workDir, s3Dir, s3Options },
    {
      warn: (line) => logger.warn(line),
      onTakenOver: (error) => ending.abort(error),
      // The store sends checkpoints itself, one at a time.
      mirroring: { exclude: [PATH_START], last: [MANIFEST] },
      deadline,
    },
  );
  defer(() => directory.close());

  if (!job.train) {
    if (resume && !job.after)
      logger.warn(
        'Only run resumes, so this evaluates the weights as they are; loadWeights loads others',
      );
    const logs = await RunLogs.start({
      directory,
      logger,
      deadline,
      resume: false,
      from: job.after,
    });
    defer(() => logs.close());
    return { workDir, logger, logs };
  }

  const { found, ...survey } = await findEarlier(directory, resume);
  for (const warning of survey.warnings) logger.warn(warning);
  if (found) logger.info(`Resuming from ${found.path}`);
  const logs = await RunLogs.start({ directory, logger, deadline, resume, from: found?.snapshot });
  defer(() => logs.close());

  const retention = new Retention(found?.lineage.keepLast);
  const onFailure = (): void => ending.stop('a checkpoint could not be saved');
  const store = new CheckpointStore(
    { directory, logger, retention, logs, onFailure },
    survey,
    found?.lineage,
  );
  defer(() => store.finish());
  return { workDir, logger, logs, retention, store, snapshot: found?.snapshot };
}
