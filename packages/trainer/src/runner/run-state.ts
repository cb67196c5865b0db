import type { SummaryWriter } from '@pkg/summary-writer';
import type * as tf from '@tensorflow/tfjs';
import type { Progress } from '../checkpoint/format.js';
import type { SaveRequest } from '../checkpoint/store.js';
import type { Feed } from '../data/feed.js';
import { lengthOf } from '../data/source.js';
import type { Cluster } from '../distributed/cluster.js';
import { baseRateOf, learningRateOf, setLearningRate } from '../step/optimizer.js';
import type { Outputs } from '../step/outputs.js';
import { release } from '../step/tensors.js';
import { type Weight, WeightSet } from '../step/weights.js';
import { lazyBackend } from '../trace/lazy/lazy-backend.js';
import { Background } from './background.js';
import type { AnyContext } from './context.js';
import { MetricBuffer } from './log-buffer.js';
import { type Logger, SILENT_LOGGER } from './logger.js';
import type { RunData, Settings } from './options.js';
import { isSignal } from './signals.js';
import { VisualizationBuffer } from './visualization-buffer.js';

/** A validation pass that is under way. */
interface Validation {
  innerIter: number;
  readonly buffer: MetricBuffer;
}

/** All that changes in a run. Hooks see it through the read-only `HookContext`. */
export class RunState implements AnyContext {
  readonly cluster: Cluster;
  readonly model: tf.LayersModel | undefined;
  readonly modelName: string;
  readonly optimizer: tf.Optimizer;
  readonly weightSet: WeightSet;
  readonly weights: readonly Weight[];
  readonly maxIters: number | undefined;
  readonly maxEpochs: number | undefined;
  readonly epochLength: number | undefined;
  readonly validates: boolean;
  readonly baseLr: number;
  readonly rank: number;
  readonly worldSize: number;
  readonly trainBuffer: MetricBuffer = new MetricBuffer();
  readonly visualizationBuffer: VisualizationBuffer = new VisualizationBuffer();
  readonly gradients: Map<string, tf.Tensor> = new Map();
  readonly background: Background = new Background();

  // Set as the run opens.
  seed = 0;
  startIter = 0;
  purgeStep: number | undefined;
  workDir = '';
  subRun = '';
  logger: Logger = SILENT_LOGGER;
  writer: SummaryWriter | undefined;
  saveCheckpoint!: (request: SaveRequest) => Promise<void>;

  progress: Progress = { epoch: 0, iter: 0, innerIter: 0, epochEnded: false, validationDue: false };
  validation: Validation | undefined;
  /** The feed that the run would be waiting for. */
  feed: Feed | undefined;
  batch: unknown;
  outputs: Outputs | undefined;
  wantsGradients = false;
  valMetrics: Record<string, number> = {};
  stopReason: string | undefined;
  error: unknown;

  constructor(settings: Settings, data: RunData<unknown>, cluster: Cluster) {
    const { model, maxIters = Number.POSITIVE_INFINITY, maxEpochs } = settings;
    this.cluster = cluster;
    this.rank = cluster.rank;
    this.worldSize = cluster.worldSize;
    this.model = model;
    this.modelName = model?.name ?? 'variables';
    this.optimizer = settings.optimizer;
    this.baseLr = baseRateOf(settings.optimizer);
    this.weightSet = new WeightSet(model, settings.variables);
    this.weights = this.weightSet.all;
    this.validates = data.val !== undefined;
    this.maxEpochs = maxEpochs;
    this.epochLength = settings.stepsPerEpoch ?? lengthOf(data.train, cluster.worldSize);
    this.maxIters =
      maxEpochs && this.epochLength
        ? Math.min(maxEpochs * this.epochLength, maxIters)
        : settings.maxIters;
  }

  get mode(): 'train' | 'val' {
    return this.validation ? 'val' : 'train';
  }

  get epoch(): number {
    return this.progress.epoch;
  }

  get iter(): number {
    return this.progress.iter;
  }

  get innerIter(): number {
    return (this.validation ?? this.progress).innerIter;
  }

  get logBuffer(): MetricBuffer {
    return this.validation?.buffer ?? this.trainBuffer;
  }

  get currentLr(): number {
    return learningRateOf(this.optimizer);
  }

  set currentLr(rate: number) {
    setLearningRate(this.optimizer, rate);
  }

  // Arrow functions, so that hooks may destructure the context.
  readonly keepGradients = (): void => {
    this.wantsGradients = true;
  };

  readonly stop = (reason = 'stopped by a hook'): void => {
    if (!isSignal(this.stopReason))
      this.stopReason = isSignal(reason) ? reason : (this.stopReason ?? reason);
    // Only a signal cuts validation short.
    if (!this.validation || isSignal(reason)) this.feed?.interrupt();
  };

  readonly afterRead: AnyContext['afterRead'] = (reading, use) => {
    // Outside an iteration there is no next step to keep the device busy with.
    if (!lazyBackend() || this.batch === undefined) {
      return Promise.all([reading, this.background.idle()]).then(async ([value]) => {
        await use(value, this);
      });
    }
    const context = momentOf(this);
    return this.background.add(reading, (value) => use(value, context));
  };

  readonly gather = <Value>(value: Value): Value[] => this.cluster.gather(value);

  /** Whether any rank wants to stop. If so, all then have a reason. */
  agreeToStop(): boolean {
    if (!this.cluster.any(this.stopReason !== undefined)) return false;
    for (const reason of this.cluster.gather(this.stopReason))
      if (reason !== undefined) this.stop(reason);
    return true;
  }

  /** Waits for all that is on its way from the device. Throws if a training loss was not finite. */
  async catchUp(): Promise<void> {
    await this.background.finish();
    await this.trainBuffer.assertFinite();
  }

  /** Drops what belonged to the iteration, apart from its outputs' tensors. */
  endIter(): void {
    this.batch = undefined;
    this.outputs = undefined;
    this.visualizationBuffer.clear();
    if (!this.wantsGradients) return;
    this.gradients.forEach(release);
    this.gradients.clear();
    this.wantsGradients = false;
  }
}

/** The context for work that runs some steps later: live, but with the counts and rate of now. */
function momentOf(state: RunState): AnyContext {
  const { mode, epoch, iter, innerIter, currentLr } = state;
  const moment: Partial<AnyContext> = {
    mode,
    epoch,
    iter,
    innerIter,
    batch: undefined,
    outputs: undefined,
    get currentLr() {
      return currentLr;
    },
    set currentLr(rate) {
      state.currentLr = rate;
    },
    // This is background work already, and would wait for itself if it joined the queue again.
    async afterRead(reading, use) {
      await use(await reading, context);
    },
  };
  const context: AnyContext = Object.create(state, Object.getOwnPropertyDescriptors(moment));
  return context;
}
