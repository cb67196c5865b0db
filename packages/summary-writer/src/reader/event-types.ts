import type { HParamValue } from '../protocol/jobs.js';

/** One bucket of a histogram. */
export interface Bucket {
  left: number;
  right: number;
  count: number;
}

/** A PR curve, with one number in each list for each threshold, from 0 up to 1. */
export interface PrCurveValue {
  truePositives: number[];
  falsePositives: number[];
  trueNegatives: number[];
  falseNegatives: number[];
  precision: number[];
  recall: number[];
}

/** A tensor of a plugin that has no kind of its own here, such as one part of a mesh. */
export interface TensorValue {
  plugin: string;
  shape: number[];
  /** In row-major order. The cells of a string tensor are bytes. */
  data: number[] | Uint8Array[];
}

/** The value that each kind of event has. */
export interface EventValues {
  scalar: number;
  text: string | string[] | string[][];
  /** One file (PNG, JPEG or GIF) for each image of the step. */
  image: { width: number; height: number; files: Uint8Array[] };
  histogram: { buckets: Bucket[] };
  /** One WAV file for each sound of the step. */
  audio: { files: Uint8Array[] };
  prCurve: PrCurveValue;
  hparams: Record<string, HParamValue>;
  /** A serialised GraphDef. */
  graph: Uint8Array;
  tensor: TensorValue;
}

/** An event's kind and the value that goes with it. */
export type KindAndValue = {
  [Kind in keyof EventValues]: { kind: Kind; value: EventValues[Kind] };
}[keyof EventValues];

/** One logged value. Checking `kind` narrows the type of `value`. */
export type LoggedEvent = KindAndValue & {
  /** The run's folder below the path that was read, with `/` between names; `.` for that path. */
  run: string;
  tag: string;
  step: number;
  /** Seconds since the Unix epoch. */
  wallTime: number;
};
