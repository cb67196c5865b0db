import type * as tf from '@tensorflow/tfjs';
import { type Outputs, releaseUnlogged } from '../step/outputs.js';
import { release } from '../step/tensors.js';
import { MetricBuffer } from './log-buffer.js';
import { VisualizationBuffer } from './visualization-buffer.js';

/** A validation pass that is under way. */
export interface Validation {
  /** The name of the set whose batches are under way, if there are several. */
  set?: string;
  innerIter: number;
  readonly buffer: MetricBuffer;
}

/** What a run is busy with: its present iteration and validation pass, and their metrics. */
export class Activity {
  readonly trainBuffer: MetricBuffer = new MetricBuffer();
  readonly visualizationBuffer: VisualizationBuffer = new VisualizationBuffer();
  readonly gradients: Map<string, tf.Tensor> = new Map();
  validation: Validation | undefined;
  batch: unknown;
  outputs: Outputs | undefined;
  /** How long the loop was held up by the data for this iteration. */
  dataMs = 0;
  /** How long its step took, with any wait for the device or for other ranks. */
  computeMs = 0;
  batchSize = 0;
  wantsGradients = false;
  /** The means of the last whole validation pass. */
  valMetrics: Record<string, number>;
  /**
   * The metrics of the model's final weights, if a hook leaves it with other weights than the last
   * validated.
   */
  finalMetrics: Record<string, number> | undefined;

  constructor(valMetrics: Record<string, number> = {}) {
    this.valMetrics = valMetrics;
  }

  get logBuffer(): MetricBuffer {
    return this.validation?.buffer ?? this.trainBuffer;
  }

  /** Drops what belonged to the iteration. */
  endIter(): void {
    releaseUnlogged(this.outputs ?? {});
    this.batch = undefined;
    this.outputs = undefined;
    this.visualizationBuffer.clear();
    if (!this.wantsGradients) return;
    this.gradients.forEach(release);
    this.gradients.clear();
    this.wantsGradients = false;
  }

  dispose(): void {
    this.endIter();
    this.trainBuffer.dispose();
  }
}
