// What the training thread and the checkpoint worker share. It must not import TensorFlow.js.

export const FORMAT_VERSION = 1;
export const FOLDER = 'checkpoints';
export const MANIFEST = 'manifest.json';
export const MODEL = 'model.json';
export const WEIGHTS = 'weights.bin';
export const STATE = 'state.cbor';
export const METADATA = 'metadata.json';

const { compare } = new Intl.Collator('en', { numeric: true });

type Values = Float32Array | Int32Array | Uint8Array;

export interface StoredWeight {
  name: string;
  dtype: 'float32' | 'int32' | 'bool';
  shape: number[];
  trainable: boolean;
  /** The values for the saved model. */
  values: Values;
  /** The values that training resumes from, if they differ. */
  trainingValues?: Values;
}

/** How far a run has come. */
export interface StoredProgress {
  epoch: number;
  iter: number;
  innerIter: number;
  /**
   * The epoch's data and hooks are done. The epoch counts as finished once any validation is done
   * too.
   */
  epochEnded: boolean;
  validationDue: boolean;
}

/** A run at one moment, as plain data. The tensors in its `unknown` parts are `{ $tensor }` objects. */
export interface Snapshot {
  progress: StoredProgress;
  position: { pass: number; offset: number };
  seed: number;
  /** The folder of the run's events, if that is not the work directory itself. */
  subRun?: string;
  /** The sub-run in each further directory of events, by the `logDir` that a hook gave. */
  logDirs?: Record<string, string>;
  epochLength: number | undefined;
  valMetrics: Record<string, number>;
  /** The model's topology as JSON, and how many of the weights, from the first, are the model's. */
  model?: { topology: string; weightCount: number };
  weights: StoredWeight[];
  /** The user's own data, as JSON. */
  metadata?: string;
  /** Each `trainable` flag of the layers and variables, as the program set it and as it is now. */
  freezing?: { initial: boolean[]; current: boolean[] };
  optimizer: unknown;
  /** The step's state on each rank. */
  steps: unknown[];
  /** On each rank, what layers carry between steps, such as a stateful LSTM's state. */
  layerStates?: unknown[];
  hooks: Record<string, unknown>;
}

/** Facts about the run's checkpoints, which each manifest passes on to the next. */
export interface Lineage {
  /** The same in all checkpoints of a run. Runs that began before this field existed have none. */
  run?: string;
  best?: string;
  /** The checkpoints that were found damaged. They are left in place and do not count. */
  damaged?: string[];
  /** The largest `keepLast` that a hook has given with a save, or `'all'`. */
  keepLast?: number | 'all';
}

/** Written last: a checkpoint is whole if its files match its manifest. */
export interface Manifest extends Lineage {
  /**
   * Holds only this checkpoint's name. Earlier releases listed every checkpoint that they had not
   * pruned.
   */
  kept: string[];
  version: number;
  iter: number;
  epoch: number;
  valMetrics: Record<string, number>;
  /** The SHA-256 of each other file, in hex. */
  files: Record<string, string>;
}

/** What the path of every checkpoint starts with. */
export const PATH_START: string = `${FOLDER}/iter-`;

/** A name that is not taken. A checkpoint is never overwritten, here or in S3. */
export function freeName(iter: number, taken: ReadonlySet<string>): string {
  const base = `iter-${String(iter).padStart(8, '0')}`;
  let name = base;
  for (let attempt = 2; taken.has(name); attempt++) name = `${base}-${attempt}`;
  return name;
}

/** The names that belong to checkpoints, newest first. */
export function newestFirst(names: Iterable<string>): string[] {
  return [...new Set(names)]
    .filter((name) => /^iter-\d+(-\d+)?$/.test(name))
    .sort((a, b) => compare(b, a));
}
