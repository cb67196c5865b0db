// What a loader's module must give. Nothing here loads TensorFlow.js.

/** What a sample is told besides its index. It is the same with any number of workers or ranks. */
export interface SampleInfo {
  /** How many passes came before. */
  readonly epoch: number;
  /** A 32-bit seed for this sample in this pass. `Math.random` is seeded already. */
  readonly seed: number;
}

/**
 * Values by key. A number, an array of numbers or `{ data, shape }` becomes a row of a tensor.
 * Anything else, such as a string, arrives in a list.
 */
export type Sample = Record<string, unknown>;

/** A data set that can give any one of its samples. */
export interface Samples {
  readonly length: number;
  sample(index: number, info: SampleInfo): Sample | Promise<Sample>;
}
