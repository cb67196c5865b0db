import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { type Device, DeviceKernel, type Feed } from '../../backend/device.js';
import type { Instruction, Op, Spec } from '../../backend/graph.js';
import { type Node, toGraph, type Value } from '../value.js';
import type { OpTable } from './op-table.js';
import type { ProgramCache } from './program-cache.js';
import { Reorderings } from './reorderings.js';
import type { Storage } from './storage.js';

const NOTHING_PACKED = new Int32Array(0);

/** Runs recorded nodes on the device, as one program. */
export class Launcher {
  readonly #device: Device;
  readonly #ops: OpTable;
  readonly #programs: ProgramCache;
  readonly #storage: Storage;
  readonly #reorderings = new Reorderings();

  constructor(device: Device, ops: OpTable, programs: ProgramCache, storage: Storage) {
    this.#storage = storage;
    this.#device = device;
    this.#ops = ops;
    this.#programs = programs;
  }

  /** Runs the nodes. Each output that a tensor still refers to gets a buffer. */
  launch(nodes: readonly Node[], isStep: boolean): void {
    const outputs: Value[] = [];
    for (const node of nodes) {
      for (const output of node.outputs) if (output.refs > 0) outputs.push(output);
    }
    if (outputs.length === 0) return;

    const { graph, inputs, key } = toGraph(nodes, outputs, constantOf);
    const { isSynchronous } = this.#device;
    if (!isStep && !isSynchronous && this.#reorderings.isReordering(nodes, key)) {
      this.#launchOneByOne(nodes);
      return;
    }
    const onDevice: Value[] = [];
    const packed: Value[] = [];
    /** The buffers that exist only for this launch. */
    const temporary: number[] = [];
    let layout = '';
    inputs.forEach((input, index) => {
      assertComputed(input);
      if (input.isState && !input.buffer) {
        this.#moveToDevice(input);
        if (input.refs === 0) temporary.push(input.buffer);
      }
      if (input.buffer) onDevice.push(input);
      else {
        packed.push(input);
        layout += input.host ? ` ${index}` : ` ${index}f`;
      }
    });
    const { id, feeds } = this.#programs.get(key + layout, isStep, () => ({
      graph,
      feeds: chooseFeeds(inputs, isSynchronous ? [] : outputs, this.#storage.heldByVariables()),
    }));

    // A donated buffer is overwritten. If a hook has kept the old weights, copies are donated.
    const shared = inputs.filter((input, index) => input.refs > 0 && isDonated(feeds[index]));
    const buffers = onDevice.map(({ buffer }) => buffer);
    const copies = shared.length > 0 ? this.runKernel(DeviceKernel.copy, shared) : [];
    shared.forEach((input, index) => {
      buffers[onDevice.indexOf(input)] = copies[index];
    });

    const results = this.#device.launch(id, buffers, pack(packed), outputs.length);
    for (const buffer of [...temporary, ...copies]) this.#device.free(buffer);
    outputs.forEach((output, index) => {
      output.node = undefined;
      output.buffer = results[index];
    });
  }

  /** Runs one kernel on values that are on the device. The caller must free the results. */
  runKernel(kernel: string, inputs: readonly Value[]): number[] {
    const specs = inputs.map(({ spec }) => spec);
    const op = this.#ops.find(kernel, Object.keys(specs), specs, {}).op as Op;
    const { id } = this.#programs.get(`${op.id}`, false, () => ({
      graph: {
        instructions: [
          ...specs.map((spec): Instruction => ({ kind: 'input', spec })),
          { kind: 'op', op, inputs: [...specs.keys()], mixed: false },
        ],
        outputs: op.outputs.map((_, index) => specs.length + index),
      },
      feeds: specs.map(() => ({ kind: 'buffer', isDonated: false })),
    }));
    const buffers = inputs.map(({ buffer }) => buffer);
    return this.#device.launch(id, buffers, NOTHING_PACKED, op.outputs.length);
  }

  /** Runs each op as its own program, so that a new order of the ops needs no compile. */
  #launchOneByOne(nodes: readonly Node[]): void {
    // Each use holds a reference, so that a value stays alive until its last use.
    const needed: Node[] = [];
    for (const node of nodes.toReversed()) {
      if (node.outputs.every(({ refs }) => refs === 0)) continue;
      needed.push(node);
      for (const input of node.inputs) input.refs++;
    }
    // These have buffers already, which the queue frees if they have been disposed.
    const held = new Set(needed.flatMap(({ inputs }) => inputs).filter(({ buffer }) => buffer));
    for (const node of needed.reverse()) {
      this.launch([node], false);
      for (const input of node.inputs) {
        if (--input.refs === 0 && input.buffer && !held.has(input)) this.#device.free(input.buffer);
      }
    }
  }

  /**
   * Uploads a variable's first value. It is then fed as a buffer, like its later values, so all
   * steps share one program.
   */
  #moveToDevice(value: Value): void {
    value.buffer = this.#device.upload(hostElements(value) as tf.TypedArray, value.spec);
    value.host = undefined;
    value.fill = undefined;
  }
}

/** Throws if the launch that should have computed a value failed, as when memory ran out. */
export function assertComputed({ node }: Value): void {
  if (node) throw new SidelogError('ERR_INVALID_STEP', 'This tensor comes from work that failed');
}

/** The elements of a value that is on the host. They must not be changed. */
export function hostElements({ host, fill, spec }: Value): tf.backend_util.BackendValues {
  const dtype = spec.dtype as tf.NumericDataType;
  return host ?? tf.util.getTypedArrayFromDType(dtype, spec.size).fill(fill as number);
}

/**
 * The constant to compile in for a value, if any. Zeros, ones and literals are compiled in. Any
 * other number is an input, because it may differ in the next step.
 */
function constantOf({ fill, host, isLiteral, isState, spec }: Value): number | undefined {
  if (spec.size === 0) return 0;
  if (isLiteral && host) return host[0] as number;
  return !isState && (fill === 0 || fill === 1) ? fill : undefined;
}

/**
 * Chooses how each input is fed. The buffer of a variable's old value or of a disposed tensor is
 * donated, if an output of the same spec can reuse it.
 */
function chooseFeeds(inputs: Value[], outputs: Value[], inVariables: Set<unknown>): Feed[] {
  const freeOutputs = new Map<Spec['key'], number>();
  for (const { spec } of outputs) freeOutputs.set(spec.key, (freeOutputs.get(spec.key) ?? 0) + 1);

  const donated = new Set<Value>();
  const replacedState = inputs.filter((input) => input.isState && !inVariables.has(input));
  const disposed = inputs.filter((input) => !input.isState && input.refs === 0);
  for (const input of [...replacedState, ...disposed]) {
    const left = freeOutputs.get(input.spec.key);
    if (!left || !input.buffer) continue;
    freeOutputs.set(input.spec.key, left - 1);
    donated.add(input);
  }
  return inputs.map((input) =>
    input.buffer
      ? { kind: 'buffer', isDonated: donated.has(input) }
      : { kind: 'packed', words: wordsOf(input) },
  );
}

function isDonated(feed: Feed): boolean {
  return feed.kind === 'buffer' && feed.isDonated;
}

function wordsOf({ host }: Value): number {
  return host?.length ?? 1;
}

function pack(values: Value[]): Int32Array {
  const integers = new Int32Array(values.reduce((sum, value) => sum + wordsOf(value), 0));
  const floats = new Float32Array(integers.buffer);
  let offset = 0;
  for (const value of values) {
    const words = value.spec.dtype === 'float32' ? floats : integers;
    if (value.host) words.set(value.host as tf.TypedArray, offset);
    else words[offset] = value.fill as number;
    offset += wordsOf(value);
  }
  return integers;
}
