import type { SummaryWriter } from '@pkg/summary-writer';
import type * as tf from '@tensorflow/tfjs';
import type { SaveRequest } from '../checkpoint/checkpointer.js';
import type { Logger } from '../run-directory/logger.js';
import type { Outputs } from '../step/outputs.js';
import type { Weight } from '../step/weights.js';
import type { LogBuffer } from './log-buffer.js';
import type { LogDirOptions } from './run-logs.js';
import type { VisualizationBuffer } from './visualization-buffer.js';

/** The batch type that is assumed when the step function does not name one. */
export type TensorBatch = Record<string, tf.Tensor>;

/** What a hook sees of the run. It is live: copy what you need after your hook has returned. */
export interface HookContext<Batch = TensorBatch, Out = Outputs> {
  readonly model: tf.LayersModel | undefined;
  readonly modelName: string;
  readonly optimizer: tf.Optimizer;
  /** Every weight of the model and every bare variable, in an order that never changes. */
  readonly weights: readonly Weight[];
  /** It is `'test'` all through `evaluate`. */
  readonly mode: 'train' | 'val' | 'test';
  /** During an iteration of one of several validation sets, its name. */
  readonly valSet: string | undefined;
  /** The names of the classes, if the data has them as `imageFolder` does. */
  readonly classes: readonly string[] | undefined;
  /** The number of finished epochs. An epoch counts once its hooks and validation have run. */
  readonly epoch: number;
  /** The number of finished training iterations: 1 in the first `afterTrainIter`. */
  readonly iter: number;
  /** The number of finished iterations in this epoch, or in this validation pass. */
  readonly innerIter: number;
  /** The iteration of the checkpoint that this run resumed from, else 0. */
  readonly startIter: number;
  /** In a resumed run, the `purgeStep` for any `SummaryWriter` that a hook opens for itself. */
  readonly purgeStep: number | undefined;
  /** Where the run ends. Unknown under `maxEpochs` when the data has no length. */
  readonly maxIters: number | undefined;
  readonly maxEpochs: number | undefined;
  /** The iterations in an epoch, if known. */
  readonly epochLength: number | undefined;
  /** Whether the run was given validation data. */
  readonly validates: boolean;
  /** The learning rate that the optimizer came with. */
  readonly baseLr: number;
  /** The optimizer's learning rate. Setting it takes effect on the next step. */
  currentLr: number;
  readonly seed: number;
  readonly rank: number;
  readonly worldSize: number;
  /** An absolute path. */
  readonly workDir: string;
  /** The folder in `workDir` that has the events: `''`, or after earlier runs `'run-2'` and so on. */
  readonly subRun: string;
  readonly logger: Logger;
  /** The run's writer, on rank 0 only. */
  readonly writer: SummaryWriter | undefined;
  /** The training buffer, or during validation that pass's own. */
  readonly logBuffer: LogBuffer;
  readonly visualizationBuffer: VisualizationBuffer;
  /** The batch, during an iteration. */
  readonly batch: Batch | undefined;
  /** The samples of the batch that count, on this rank. */
  readonly batchSize: number;
  /** What the step returned, during `afterTrainIter` and `afterValIter`. */
  readonly outputs: Out | undefined;
  /** The seconds for which this training iteration was held up by its data. */
  readonly dataTime: number;
  /** The seconds that its step took, with any wait for the device or for other ranks. */
  readonly computeTime: number;
  /** The seconds that each hook has taken in training iterations so far, by its name. */
  readonly hookTimes: ReadonlyMap<string, number>;
  /** The gradients by weight name, in `afterTrainIter`, if {@link keepGradients} asked for them. */
  readonly gradients: ReadonlyMap<string, tf.Tensor>;
  /** The means of the last whole validation pass. A hook may add keys in `afterValEpoch`. */
  readonly valMetrics: Record<string, number>;
  /** Why the run is ending early: a hook's reason, or the name of a signal. */
  readonly stopReason: string | undefined;
  /** The error that is ending the run. */
  readonly error: unknown;
  /** In `beforeTrainIter`, asks for this iteration's gradients. */
  keepGradients(): void;
  /**
   * Calls `use` once a read has finished. Return or await the result. On XLA the run continues
   * meanwhile, so that the device stays busy, and catches up before it validates, saves or ends.
   * The callbacks run in order, and their context has the counts and learning rate from the time of
   * this call.
   */
  afterRead<Value>(
    reading: Promise<Value>,
    use: (value: Value, context: HookContext<unknown, Outputs>) => unknown,
  ): Promise<void> | undefined;
  /** Ends the run, on every rank, once this iteration is over. */
  stop(reason?: string): void;
  /**
   * Asks for a checkpoint. The run saves one, however many hooks ask, once the next `betweenIters` or
   * `afterTrain` hooks have all run.
   */
  saveCheckpoint(request?: SaveRequest): Promise<void>;
  /** In `beforeRun`, asks to keep at least this many of the newest checkpoints. */
  keepCheckpoints(count: number): void;
  /** In `afterTrain`, gives the `valMetrics` of the weights that the hook will leave the model with. */
  setFinalMetrics(metrics: Record<string, number>): void;
  /** Opens a writer in another place, on rank 0 only. The run purges, mirrors and closes it. */
  openWriter(options: LogDirOptions): Promise<SummaryWriter | undefined>;
  /** Every rank's value, in rank order. Every rank must call it at the same point. */
  gather<Value>(value: Value): Value[];
}

/** The context before an iteration's step. */
export type BatchContext<Batch = TensorBatch, Out = Outputs> = HookContext<Batch, Out> & {
  readonly batch: Batch;
};

/** The context after an iteration's step. Its tensors are disposed of when the hooks have run. */
export type StepContext<Batch = TensorBatch, Out = Outputs> = BatchContext<Batch, Out> & {
  readonly outputs: Out;
};

/** The context of a hook that works with any batch. */
export type AnyContext = HookContext<unknown, Outputs>;
