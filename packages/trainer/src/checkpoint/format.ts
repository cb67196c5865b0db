// What the training thread and the checkpoint worker share. It must not import TensorFlow.js.
import type { MirrorOptions } from '@pkg/s3-sync';

export const FORMAT_VERSION = 1;
export const FOLDER = 'checkpoints';
export const MANIFEST = 'manifest.json';
export const MODEL = 'model.json';
export const WEIGHTS = 'weights.bin';
export const STATE = 'state.cbor';
/** An empty file beside the events of a run with `resume`, until its first checkpoint. */
export const RESUMABLE = '.resumable';

/** How to reach a run's `s3Dir`, and how often to sync it. */
export type S3Options = Omit<MirrorOptions, 'last'>;

/** Where a run keeps its checkpoints. */
export interface Place {
  workDir: string;
  s3Dir?: string;
  s3Options?: S3Options;
}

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
export interface Progress {
  epoch: number;
  iter: number;
  innerIter: number;
  /** The epoch's data and hooks are done, and it counts as soon as any validation is. */
  epochEnded: boolean;
  validationDue: boolean;
}

/** A run at one moment, as plain data. The tensors in its `unknown` parts are `{ $tensor }` objects. */
export interface Snapshot {
  progress: Progress;
  position: { pass: number; offset: number };
  seed: number;
  /** The folder of the run's events, if that is not the work directory itself. */
  subRun?: string;
  epochLength: number | undefined;
  valMetrics: Record<string, number>;
  /** The model's topology as JSON, and how many of the weights, from the first, are the model's. */
  model?: { topology: string; weightCount: number };
  weights: StoredWeight[];
  optimizer: unknown;
  /** The step's state on each rank. */
  steps: unknown[];
  hooks: Record<string, unknown>;
}

/** A run's checkpoints by name, as of one of them. */
export interface Lineage {
  /** Those that the run has not pruned, oldest first. */
  kept: string[];
  best?: string;
}

/** Written last: a checkpoint is whole if its files match its manifest. */
export interface Manifest extends Lineage {
  version: number;
  iter: number;
  epoch: number;
  valMetrics: Record<string, number>;
  /** The SHA-256 of each other file, in hex. */
  files: Record<string, string>;
}

/** A name that is not taken. A checkpoint is never overwritten, here or in S3. */
export function freeName(iter: number, taken: ReadonlySet<string>): string {
  const base = `iter-${String(iter).padStart(8, '0')}`;
  let name = base;
  for (let attempt = 2; taken.has(name); attempt++) name = `${base}-${attempt}`;
  return name;
}

/** Those of the names that are checkpoints', newest first. */
export function newestFirst(names: Iterable<string>): string[] {
  const { compare } = new Intl.Collator('en', { numeric: true });
  return [...new Set(names)]
    .filter((name) => /^iter-\d+(-\d+)?$/.test(name))
    .sort((a, b) => compare(b, a));
}
