// What crosses between the training thread and the device's thread, which makes every PJRT call.
import type { MessagePort } from 'node:worker_threads';
import type { PlainError } from '@pkg/shared/errors';

export type NumericType = 'float32' | 'int32' | 'bool';

/** What the device's thread starts with. */
export interface ThreadData {
  /** The path of a PJRT plugin. */
  plugin: string;
  /** Options for the plugin's client, such as `preallocate`. */
  clientOptions: Record<string, boolean>;
  /** Where to look for koffi if the project has none. */
  fallbackDir: string;
  port: MessagePort;
  /** Shared memory with the cells of {@link Cell}. */
  cells: Int32Array;
}

export const Cell = {
  /** The number of batches of commands that have been carried out. */
  batchesDone: 0,
  /** Goes up with every batch and reply, and wakes the training thread. */
  progress: 1,
  /** The id of the program that is being compiled, or 0. */
  compiling: 2,
  /** The number of launches that have been carried out. */
  launchesDone: 3,
} as const;

/** The device that a plugin has opened. */
export interface DeviceInfo {
  /** Such as `cuda` or `cpu`. */
  platform: string;
  /** Such as `NVIDIA H100 80GB HBM3`. */
  kind: string;
}

/** Where compiled programs are looked for, and whether a new one is put there. */
export interface CachePlan {
  directory: string;
  store: boolean;
}

/** The training thread chooses the ids of buffers and programs, so it never waits to learn one. */
export type Command =
  | { kind: 'compile'; program: number; text: string; cache: CachePlan | undefined }
  | { kind: 'unload'; program: number }
  | { kind: 'upload'; buffer: number; bytes: Uint8Array; shape: number[]; dtype: NumericType }
  | {
      kind: 'launch';
      program: number;
      inputs: number[];
      packed: Int32Array;
      firstOutput: number;
      outputCount: number;
    }
  | { kind: 'read'; request: number; buffer: number; byteLength: number }
  | { kind: 'free'; buffers: number[] };

export type Reply =
  | { kind: 'opened'; device: DeviceInfo }
  | { kind: 'ended'; error: PlainError }
  | { kind: 'compiled'; program: number; fromCache: boolean; ms: number }
  | { kind: 'read'; request: number; bytes: ArrayBuffer }
  | { kind: 'failedToRead'; request: number; error: PlainError }
  | { kind: 'warning'; line: string };
