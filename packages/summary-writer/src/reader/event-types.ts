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
  /** In row-major order. A complex number takes two. Strings, and unknown types, are bytes. */
  data: number[] | Uint8Array[];
}

/** How a run ended. Other writers may also say that it is `running`, or that this is `unknown`. */
export type Outcome = 'success' | 'failure' | 'running' | 'unknown';

/** The columns that another writer has chosen for the HParams dashboard. */
export interface ExperimentValue {
  hparams: string[];
  /** `group` is the sub-run that logs the metric, or empty for the run itself. */
  metrics: { group: string; tag: string }[];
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
  outcome: Outcome;
  experiment: ExperimentValue;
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
