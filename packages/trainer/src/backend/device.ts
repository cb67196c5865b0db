import type * as tf from '@tensorflow/tfjs';
import type { Graph, KernelCall, Signature, Spec } from './graph.js';

/** How one input of a program reaches the device. */
export type Feed =
  /** As a buffer of its own. If it is donated, the program may overwrite it with an output. */
  | { readonly kind: 'buffer'; readonly isDonated: boolean }
  /**
   * As 32-bit words in an array that all small inputs share. If there is only one word, it is the
   * value of every element.
   */
  | { readonly kind: 'packed'; readonly words: number };

/** A graph, with a feed for each of its inputs. */
export interface Program {
  readonly graph: Graph;
  readonly feeds: Feed[];
}

/**
 * Runs the graphs that a lazy backend records. Buffers and programs have ids, which are never 0.
 */
export interface Device {
  /**
   * Whether each call has finished when it returns, as on native TensorFlow. There a read and a
   * compile are cheap, and no input is donated. Otherwise, as on XLA, calls return at once and take
   * effect in order, so an error surfaces at the first read that depends on it.
   */
  readonly isSynchronous: boolean;
  /**
   * Describes a kernel call without running it, or returns nothing if the device cannot run it. It
   * may throw if the call is invalid.
   */
  describe(call: KernelCall): KernelTraits | undefined;
  /** @param isWorthStoring Whether a later process is likely to need the same program. */
  compile(program: Program, isWorthStoring: boolean): number;
  unload(program: number): void;
  /** Takes a copy of the values before it returns, unless it can `borrow` them. */
  upload(values: tf.TypedArray, spec: Spec): number;
  /** Runs a program, and returns the ids of its output buffers. */
  launch(program: number, buffers: number[], packed: Int32Array, outputCount: number): number[];
  read(buffer: number, spec: Spec): Promise<tf.TypedArray>;
  readSync(buffer: number, spec: Spec): tf.TypedArray;
  free(buffer: number): void;
  /** If many launches are queued, gives a promise for when there is room for another. */
  waitForRoom(): Promise<void> | undefined;
}

/** Builds the TensorFlow.js backend `name` on a device, and makes it the current one. */
export type RegisterDevice = (
  name: string,
  device: Device,
  warn: (line: string) => void,
) => Promise<Registered>;

/** What a device's loader may ask of the backend that was built on it. */
export interface Registered {
  /** Runs the queued ops and drops the compiled programs, so that later work is compiled again. */
  forgetPrograms(): void;
}

/** What a device knows of a kernel call. */
export interface KernelTraits extends Signature {
  /** Whether the call gives back its only input, as a cast to the same type does. */
  readonly isIdentity: boolean;
  /** Whether the plain JavaScript kernel is known to agree with the device's. */
  readonly agreesWithHost: boolean;
}

/**
 * The kernels that a device has besides those of TensorFlow.js. A synchronous device needs only
 * `random`.
 */
export const DeviceKernel = {
  /** Copies each input into a new buffer. */
  copy: 'Copy',
  /** Joins scalars into one int32 vector. Floats are bit-cast, not rounded. */
  packScalars: 'PackScalars',
  /** A slice whose start is the input `begin`, so that one program serves every start. */
  dynamicSlice: 'DynamicSlice',
  /** Casts a bfloat16 result of mixed precision back to float32. */
  widen: 'Widen',
  /** Draws floats from the int32 `seed`: uniform from 0 to 1, or standard normal. */
  random: 'Random',
  /** `Multinomial`, with the seed as an input. */
  multinomial: 'SeededMultinomial',
} as const;

/** The distributions of the kernel `Random`. A truncated normal stays within two deviations. */
export type Distribution = 'uniform' | 'normal' | 'truncatedNormal';
