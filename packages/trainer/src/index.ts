export type { SaveRequest } from './checkpoint/checkpointer.js';
export { findCheckpoint, loadCheckpointModel, loadMetadata } from './checkpoint/load-model.js';
export {
  type LoadReport,
  type LoadWeightsOptions,
  loadWeights,
} from './checkpoint/load-weights.js';
export type { ReadOptions } from './checkpoint/places.js';
export { type ArrayDatasetOptions, arrayDataset, type Column } from './data/array-dataset.js';
export { type DataLoader, type DataLoaderOptions, dataLoader } from './data/data-loader.js';
export {
  type ImageBatch,
  type ImageFolder,
  type ImageFolderOptions,
  imageFolder,
} from './data/image-folder.js';
export type { Sample, SampleInfo, Samples } from './data/samples.js';
export { type DataSource, type Pass, SeekableSource, type Sized } from './data/source.js';
export { buildHook, type HookClass, registerHook } from './hook-registry.js';
export { CheckpointHook, type CheckpointOptions } from './hooks/checkpoint.js';
export {
  ClassificationHook,
  type ClassificationOptions,
  type ClassifierOutputs,
} from './hooks/classification.js';
export { CocoHook, type CocoInput, type CocoOptions } from './hooks/coco.js';
export { EarlyStoppingHook, type EarlyStoppingOptions } from './hooks/early-stopping.js';
export { EmaHook, type EmaOptions } from './hooks/ema.js';
export { type FitCallbackOptions, tensorBoard } from './hooks/fit-callback.js';
export {
  ImageVisualizerHook,
  type ImageVisualizerOptions,
  type VisualizerInput,
} from './hooks/image-visualizer.js';
export {
  CosineLrHook,
  type CosineLrOptions,
  LrHook,
  type LrOptions,
  PlateauLrHook,
  type PlateauLrOptions,
  StepLrHook,
  type StepLrOptions,
} from './hooks/learning-rate.js';
export { LoggerHook, type LoggerOptions } from './hooks/logger-hook.js';
export { ProgressBarHook } from './hooks/progress-bar.js';
export { ResourceHook } from './hooks/resources.js';
export { saveOptimizer } from './hooks/save-optimizer.js';
export { TensorBoardHook } from './hooks/tensorboard.js';
export type { TensorBoardOptions } from './hooks/tensorboard-options.js';
export { TextLoggerHook } from './hooks/text-logger.js';
export { TimerHook } from './hooks/timer.js';
export type { ClassificationReport, ClassScores } from './metrics/class-report.js';
export type { Logger } from './run-directory/logger.js';
export type { S3Options } from './run-directory/place.js';
export type {
  AnyContext,
  BatchContext,
  HookContext,
  StepContext,
  TensorBatch,
} from './runner/context.js';
export type { AnyHook, Hook, HookConfig, HookOptions, Priority } from './runner/hook.js';
export type { LogBuffer, LogValues, LogWindow } from './runner/log-buffer.js';
export type { RunData, RunnerOptions, ValData } from './runner/options.js';
export type { LogDirOptions } from './runner/run-logs.js';
export type { Picture, VisualizationBuffer } from './runner/visualization-buffer.js';
export { Runner } from './runner.js';
export type { Precision } from './step/executor.js';
export type { Outputs } from './step/outputs.js';
export type { ParameterGroup } from './step/parameter-groups.js';
export { withSeed } from './step/random.js';
export type { StepFunction, StepInfo } from './step/step.js';
export type { Variables, Weight } from './step/weights.js';
export { type TfNode, tfNode } from './tf-node.js';
export {
  type BackendInfo,
  type BackendName,
  type BackendOptions,
  useBackend,
} from './use-backend.js';
