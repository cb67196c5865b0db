import * as tf from '@tensorflow/tfjs';
import type { Device } from '../../backend/device.js';
import type { Node, Value } from '../value.js';
import { Launcher } from './launcher.js';
import type { OpTable } from './op-table.js';
import type { ProgramCache } from './program-cache.js';
import { ScalarReads } from './scalar-reads.js';
import type { Storage } from './storage.js';

/** Outside a step, a queue this long is launched once the outermost op or `tidy` has returned. */
const MAX_QUEUED_OPS = 256;
/** The limit inside a `tidy`. It is higher, since a loop's body is best kept in one program. */
const MAX_QUEUED_OPS_IN_TIDY = 20_000;
/** Outside a step, ops are also launched when they keep this many disposed elements alive. */
const MAX_HELD_ELEMENTS = 2 ** 26;

/** The ops that have been called and have not run. They run together when a result is needed. */
export class Queue {
  readonly #device: Device;
  readonly #launcher: Launcher;
  readonly #scalarReads: ScalarReads;
  #nodes: Node[] = [];
  /** Disposed values whose buffers a queued op or read may still need. */
  #held: Value[] = [];
  #heldElements = 0;
  #outermostScope: number | undefined;

  constructor(device: Device, ops: OpTable, programs: ProgramCache, storage: Storage) {
    this.#device = device;
    this.#launcher = new Launcher(device, ops, programs, storage);
    this.#scalarReads = new ScalarReads(device, this.#launcher);
  }

  push(node: Node): void {
    this.#nodes.push(node);
  }

  /** Starts all that is queued, and does not wait for it. */
  launch(isStep: boolean): void {
    this.#scalarReads.send();
    const nodes = this.#nodes;
    if (nodes.length > 0) {
      this.#nodes = [];
      this.#launcher.launch(nodes, isStep);
    }
    this.#freeHeld();
  }

  /**
   * Launches the queue if it is long, since a program that never reads a tensor would grow it for
   * ever. Call it before each op outside a step.
   */
  launchIfLong(): void {
    const scope = tf.engine().state.scopeStack[0]?.id;
    const limit = scope === this.#outermostScope ? MAX_QUEUED_OPS_IN_TIDY : MAX_QUEUED_OPS;
    this.#outermostScope = scope;
    if (this.#nodes.length >= limit || this.#heldElements >= MAX_HELD_ELEMENTS) this.launch(false);
  }

  /** Reads a value that has a buffer. */
  read(value: Value): Promise<tf.TypedArray> {
    if (value.spec.shape.length > 0) return this.#device.read(value.buffer, value.spec);
    if (this.#scalarReads.isEmpty) {
      queueMicrotask(() => {
        this.#scalarReads.send();
        this.#freeHeld();
      });
    }
    return this.#scalarReads.add(value);
  }

  /** Frees the buffer of a value that has been disposed, once nothing queued can need it. */
  release(value: Value): void {
    this.#held.push(value);
    this.#heldElements += value.spec.size;
    this.#freeHeld();
  }

  #freeHeld(): void {
    if (this.#held.length === 0 || this.#nodes.length > 0 || !this.#scalarReads.isEmpty) return;
    for (const { buffer } of this.#held) this.#device.free(buffer);
    this.#held = [];
    this.#heldElements = 0;
  }
}
