export { SummaryWriter } from './caller/summary-writer.js';
export type { ArrayInput, ScalarInput, ShapedData, TensorLike } from './input/arrays.js';
export type { AudioOptions } from './input/audio.js';
export type { Step } from './input/checks.js';
export type { EmbeddingOptions } from './input/embedding.js';
export type { HistogramOptions } from './input/histogram.js';
export type { ImageInput } from './input/images.js';
export type { MeshInput, MeshOptions } from './input/mesh.js';
export type { LogOptions } from './input/options.js';
export type {
  ImageOptions,
  ImagesOptions,
  Picture,
  Renderer,
  RenderOptions,
  RenderTask,
  VideoOptions,
} from './input/pictures.js';
export type { PrCurveInput, PrCurveOptions } from './input/pr-curve.js';
export type { SummaryWriterOptions, SyncOptions } from './input/settings.js';
export type { TextInput } from './input/text.js';
export type { Box, Chart, ChartCategory, GraphNode } from './protocol/jobs.js';
export type { EventValues, LoggedEvent } from './reader/event-types.js';
export { type ReadOptions, type ReadRunsOptions, readEvents, readRuns } from './reader/read.js';
export type { MetricSummary, RunSummary } from './reader/run-summary.js';
