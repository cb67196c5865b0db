import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Input } from './workloads.js';

/** What a contender is asked to do. */
export interface Order {
  name: string;
  calls: number;
  /** A file with the input's bytes. */
  file: string;
  dtype: 'uint8' | 'float32';
  shape: number[];
  /** A folder for the logs. */
  scratch: string;
}

/** A contender's best of three runs. */
export interface Timing {
  callMs: number;
  p99Ms?: number;
  /** From opening the writer until it is closed, for each call. */
  totalMs: number;
  bytes: number;
}

export const RUNS = 3;

export function readInput({ file, dtype, shape }: Order): Input {
  const { buffer } = new Uint8Array(readFileSync(file));
  return { data: dtype === 'uint8' ? new Uint8Array(buffer) : new Float32Array(buffer), shape };
}

export function bytesIn(directory: string): number {
  const sizes = readdirSync(directory, { recursive: true, encoding: 'utf8' }).map(
    (name) => statSync(join(directory, name)).size,
  );
  return sizes.reduce((a, b) => a + b, 0);
}
