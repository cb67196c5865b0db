import { learningRateOf, setLearningRate } from '../step/optimizer.js';
import type { AnyContext } from './context.js';
import type { Run } from './run.js';

/** What hooks see of a run. It is frozen, and its methods need no `this`. */
export function createContext(run: Run): AnyContext {
  const { cluster, model, optimizer, progress, activity, background, ending, checkpointer, logs } =
    run;
  const context: AnyContext = {
    model,
    modelName: model?.name ?? 'variables',
    optimizer,
    weights: Object.freeze([...run.weightSet.all]),
    startIter: run.startIter,
    maxEpochs: progress.limits.maxEpochs,
    epochLength: progress.limits.epochLength,
    validates: progress.limits.validates,
    baseLr: run.baseLr,
    seed: run.seed,
    rank: cluster.rank,
    worldSize: cluster.worldSize,
    workDir: run.workDir,
    subRun: logs?.events.subRun ?? '',
    purgeStep: logs?.events.purgeStep,
    writer: logs?.events.writer,
    logger: run.logger,
    visualizationBuffer: activity.visualizationBuffer,
    gradients: activity.gradients,
    classes: run.classes,
    hookTimes: run.hooks.seconds,

    get mode() {
      if (run.isEvaluation) return 'test';
      return activity.validation ? 'val' : 'train';
    },
    get valSet() {
      return activity.validation?.set;
    },
    get epoch() {
      return progress.epoch;
    },
    get iter() {
      return progress.iter;
    },
    get innerIter() {
      return (activity.validation ?? progress).innerIter;
    },
    get maxIters() {
      return progress.lastIter;
    },
    get currentLr() {
      return learningRateOf(optimizer);
    },
    set currentLr(rate) {
      setLearningRate(optimizer, rate);
    },
    get logBuffer() {
      return activity.logBuffer;
    },
    get batch() {
      return activity.batch;
    },
    get outputs() {
      return activity.outputs;
    },
    get dataTime() {
      return activity.dataMs / 1000;
    },
    get computeTime() {
      return activity.computeMs / 1000;
    },
    get batchSize() {
      return activity.batchSize;
    },
    get valMetrics() {
      return activity.finalMetrics ?? activity.valMetrics;
    },
    get stopReason() {
      return ending.reason;
    },
    get error() {
      return ending.errors[0];
    },

    keepGradients() {
      activity.wantsGradients = true;
    },
    afterRead(reading, use) {
      if (background.isOverlapping) {
        const moment = momentOf(context);
        background.add(reading, (value) => use(value, moment));
        return undefined;
      }
      return reading.then(async (value) => void (await use(value, context)));
    },
    setFinalMetrics(metrics) {
      activity.finalMetrics = metrics;
    },
    stop: (reason = 'stopped by a hook') => ending.stop(reason),
    saveCheckpoint(request) {
      checkpointer.request(request);
      return Promise.resolve();
    },
    keepCheckpoints: (count) => checkpointer.keepAtLeast(count),
    openWriter: async (options) => logs?.openWriter(options),
    gather: (value) => cluster.gather(value),
  };
  return Object.freeze(context);
}

/**
 * A context for work that runs some steps later. It is live, except that the counts and learning
 * rate stay as they are now.
 */
function momentOf(context: AnyContext): AnyContext {
  const { mode, valSet, epoch, iter, innerIter, currentLr } = context;
  return viewOf(context, {
    mode,
    valSet,
    epoch,
    iter,
    innerIter,
    batch: undefined,
    outputs: undefined,
    get currentLr() {
      return currentLr;
    },
    set currentLr(rate) {
      context.currentLr = rate;
    },
  });
}

/** A live view of a context, in which some fields differ. */
export function viewOf(context: AnyContext, changes: Partial<AnyContext>): AnyContext {
  return Object.create(context, Object.getOwnPropertyDescriptors(changes));
}
