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
  /** What the saved model gets. */
  values: Values;
  /** What training goes on from, where that differs. */
  trainingValues?: Values;
}

/** How far a run has come. */
export interface StoredProgress {
  epoch: number;
  iter: number;
  innerIter: number;
  /** The epoch's data and hooks are done, and it counts as soon as any validation is. */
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
  /** The same for each further directory of events, by the `logDir` that a hook gave. */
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

/** What each checkpoint passes on to the next about the run's others. */
export interface Lineage {
  /** The same in all checkpoints of a run. Runs that began before this field existed have none. */
  run?: string;
  best?: string;
  /** Those that were found damaged, which are left in place and do not count. */
  damaged?: string[];
  /** The largest `keepLast` that a hook has given with a save, or `'all'`. */
  keepLast?: number | 'all';
}

/** Written last: a checkpoint is whole if its files match its manifest. */
export interface Manifest extends Lineage {
  /** This checkpoint's own name. Earlier releases list there all that they have not pruned. */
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

/** Those of the names that are checkpoints', newest first. */
export function newestFirst(names: Iterable<string>): string[] {
  return [...new Set(names)]
    .filter((name) => /^iter-\d+(-\d+)?$/.test(name))
    .sort((a, b) => compare(b, a));
}
