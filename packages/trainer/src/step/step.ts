import type * as tf from '@tensorflow/tfjs';
import type { Outputs } from './outputs.js';

/** What a step function is told besides its batch. */
export interface StepInfo {
  /** False during validation. Pass it on to `model.apply`, for dropout and batch normalisation. */
  readonly training: boolean;
  /** The number of finished training iterations. */
  readonly iter: number;
  /** The number of finished epochs. */
  readonly epoch: number;
  readonly optimizer: tf.Optimizer;
}

/** A synchronous function of a batch. It runs inside `tf.tidy`. */
export type StepFunction<Batch, Out> = (batch: Batch, info: StepInfo) => Out;

/** One iteration's work. */
export interface StepRequest {
  readonly batch: unknown;
  /** The number of samples that count: 0 on a rank that has run out of them. */
  readonly size: number;
  readonly info: StepInfo;
  /** Seeds the step's random draws. */
  readonly seed: string;
  /** If given, receives the gradients by weight name, which become the caller's. */
  readonly gradients?: Map<string, tf.Tensor>;
}

/** The way in which a run turns batches into outputs and updates. */
export interface Stepper {
  train(request: StepRequest): Outputs | Promise<Outputs>;
  validate(request: StepRequest): Outputs;
  /** Applies any gradients that are still being accumulated. */
  finish?(): Promise<void>;
  dispose?(): void;
  saveState?(): unknown;
  loadState?(state: never): void;
}
