import * as tf from '@tensorflow/tfjs';
import type { Device } from '../../backend/device.js';
import { type IndexBound, type Op, type Spec, specOf } from '../../backend/graph.js';
import { type Trace, Untraceable } from '../trace.js';
import { type Node, Value } from '../value.js';
import { checkIndices, rangeOf, sourceOf } from './indices.js';
import { assertComputed, hostElements } from './launcher.js';
import { fitsDevice, OpTable } from './op-table.js';
import { ProgramCache } from './program-cache.js';
import { Queue } from './queue.js';
import { Storage } from './storage.js';

type DataId = object;
type Values = tf.backend_util.BackendValues;

/** Tensors of up to this many elements stay on the host. A launch packs them into one array. */
export const SMALL = 4096;
/** Integer tensors of up to this many elements may be indices, so their range is noted. */
const MAX_INDICES = 2 ** 18;

const FLOAT_SCALAR = specOf([], 'float32');

/** How ops are treated at present. */
export interface Mode {
  /** In a step, every op goes to the device, and all are launched together at its end. */
  readonly isStep: boolean;
  /** Whether a layer is being applied. Outside a step, native TensorFlow queues only those ops. */
  readonly isInLayer: boolean;
  /** Whether matrix products and convolutions, and the activations after them, are in bfloat16. */
  readonly mixed: boolean;
  /** Whether layers, backward passes and updates are recorded once and reused. */
  readonly reuse: boolean;
  readonly warn: (line: string) => void;
}

/** Maps the backend that is registered with TensorFlow.js to its lazy backend. */
const byRegistered = new WeakMap<object, LazyBackend>();

/** The current backend, if it is a lazy one, or the lazy backend inside it. */
export function lazyBackend(): LazyBackend | undefined {
  const { backendInstance } = tf.engine() as unknown as { backendInstance: object };
  return byRegistered.get(backendInstance);
}

/** Whether the backend hands its work to a device, and goes on without waiting for it. */
export function runsAhead(): boolean {
  return lazyBackend()?.device.isSynchronous === false;
}

/** A TensorFlow.js backend that records ops, and runs them on a device when a result is needed. */
export class LazyBackend extends tf.KernelBackend {
  readonly device: Device;
  readonly ops: OpTable;
  readonly programs: ProgramCache;
  readonly storage: Storage = new Storage(this);
  readonly queue: Queue;
  mode: Mode;
  /** While this is set, ops go into it instead of the queue. */
  trace: Trace | undefined = undefined;
  /** While this is set, it receives the id of every op that is called. */
  opLog: number[] | undefined = undefined;
  #liveValues = 0;

  /** @param host The backend that it works inside, if it is not registered itself. */
  constructor(device: Device, warn: Mode['warn'], host?: tf.KernelBackend) {
    super();
    byRegistered.set(host ?? this, this);
    this.device = device;
    this.mode = { isStep: false, isInLayer: false, mixed: false, reuse: true, warn };
    this.ops = new OpTable(device);
    this.programs = new ProgramCache(device, (line) => this.mode.warn(line));
    this.queue = new Queue(device, this.ops, this.programs, this.storage);
  }

  /**
   * Whether recordings are reused at present. Debug mode and `tf.profile` turn that off, because
   * they must see every op and its result.
   */
  get isReusing(): boolean {
    return this.mode.reuse && !tf.engine().state.profiling && !tf.env().getBool('DEBUG');
  }

  /** Runs `work` with some of the mode changed. */
  withMode<Result>(changes: Partial<Mode>, work: () => Result): Result {
    const { mode } = this;
    this.mode = { ...mode, ...changes };
    try {
      return work();
    } finally {
      this.mode = mode;
    }
  }

  /** A new value, with one reference. */
  create(spec: Spec): Value {
    this.#liveValues++;
    return new Value(spec, this);
  }

  /** A new value with the same number in every element. */
  filled(spec: Spec, fill: number): Value {
    const value = this.create(spec);
    value.fill = fill;
    return value;
  }

  /** Calls an op. Each of its outputs has one reference. */
  call(op: Op, inputs: Value[]): Value[] {
    const { trace, mode } = this;
    for (const bound of op.bounds ?? []) this.#checkIndices(inputs[bound.input], bound);
    const outputs = op.outputs.map((spec) => this.create(spec));
    const node: Node = { op, inputs, outputs, mixed: mode.mixed };
    for (const output of outputs) output.node = node;
    (trace?.nodes ?? this.queue).push(node);
    return outputs;
  }

  /** Takes over a tensor that another backend holds. */
  bringOver(dataId: DataId): void {
    tf.engine().moveData(this, dataId);
  }

  override write(values: Values, shape: number[], dtype: tf.DataType): DataId {
    const isFloatScalar = shape.length === 0 && dtype === 'float32';
    const standIn = isFloatScalar ? this.trace?.standIns.get(values[0] as number) : undefined;
    if (standIn) {
      standIn.refs++;
      return standIn;
    }
    const spec = isFloatScalar ? FLOAT_SCALAR : specOf(shape, dtype);
    // The caller may refill its array, so it is copied at once.
    if (spec.size <= SMALL || !fitsDevice(spec)) {
      const value = this.create(spec);
      value.host = fitsDevice(spec) ? typedCopy(values as tf.TypedArray, dtype) : values.slice();
      return value;
    }
    const elements = values as tf.TypedArray;
    // `tf.zeros` and `tf.ones` fill arrays in JavaScript, which need not be uploaded on every step.
    if (this.mode.isStep && isZerosOrOnes(elements)) return this.filled(spec, elements[0]);
    if (this.trace) throw new Untraceable('it makes a large tensor in JavaScript');
    const value = this.create(spec);
    value.buffer = this.device.upload(elements, spec);
    const mayBeIndices = dtype === 'int32' && spec.size <= MAX_INDICES;
    if (mayBeIndices && !this.device.isSynchronous) value.range = rangeOf(elements);
    return value;
  }

  override move(
    id: DataId,
    values: Values,
    shape: number[],
    dtype: tf.DataType,
    refs: number,
  ): void {
    const value = this.write(values, shape, dtype) as Value;
    value.refs = refs;
    this.storage.adopt(id, value);
    value.isState = this.storage.heldByVariables().has(value);
  }

  override async read(dataId: DataId): Promise<Values> {
    const value = this.computed(dataId);
    return hasDeviceData(value) ? this.queue.read(value) : hostElements(value).slice();
  }

  override readSync(dataId: DataId): Values {
    const value = this.computed(dataId);
    return hasDeviceData(value)
      ? this.device.readSync(value.buffer, value.spec)
      : hostElements(value).slice();
  }

  override refCount(dataId: DataId): number {
    return this.storage.find(dataId)?.refs ?? 0;
  }

  /**
   * The engine calls this when a variable takes a value. A native kernel calls it to share its
   * input.
   */
  override incRef(dataId: DataId): void {
    const value = this.storage.get(dataId);
    value.refs++;
    value.isState ||= tf.engine().state.kernelDepth === 0;
  }

  override disposeData(dataId: DataId, force = false): boolean {
    const value = this.storage.find(dataId);
    if (!value) return true;
    value.refs = force ? 0 : value.refs - 1;
    if (value.refs > 0) return false;
    this.#liveValues--;
    if (value.buffer) this.queue.release(value);
    return true;
  }

  override numDataIds(): number {
    return this.#liveValues;
  }

  override memory(): { unreliable: boolean; reasons: string[] } {
    const reasons = ['A compiled program has memory of its own, and keeps no intermediate tensors'];
    return { unreliable: true, reasons };
  }

  override floatPrecision(): 32 {
    return 32;
  }

  override timerAvailable(): boolean {
    return false;
  }

  override async time(work: () => void): Promise<tf.BackendTimingInfo> {
    work();
    return {
      kernelMs: { error: 'Ops are fused into programs, so they have no time of their own' },
    };
  }

  /** The device stays open for the life of the process. */
  override dispose(): void {}

  /** The value behind a `dataId`. If its op is still queued, this launches the queue. */
  protected computed(dataId: DataId): Value {
    const value = this.storage.get(dataId);
    const isOnHost = value.host !== undefined || value.fill !== undefined;
    if (this.trace && !(isOnHost && value.serial >= this.trace.firstSerial)) {
      throw new Untraceable('it reads a tensor');
    }
    if (value.node) this.queue.launch(this.mode.isStep);
    assertComputed(value);
    return value;
  }

  #checkIndices(given: Value, bound: IndexBound): void {
    let indices = sourceOf(given);
    // A synchronous device would report a bad index only at the end of the step. Reading from it
    // costs little, so the indices are read and checked now.
    if (this.device.isSynchronous && !indices.host) {
      if (this.trace) {
        if (indices.node && !bound.dropsNegatives) throw new Untraceable('it computes indices');
      } else {
        if (indices.node) {
          indices = given;
          this.queue.launch(this.mode.isStep);
          assertComputed(indices);
        }
        const { buffer, spec } = indices;
        if (buffer) indices.range ??= rangeOf(this.device.readSync(buffer, spec));
      }
    }
    checkIndices(indices, bound);
    this.trace?.bounds.push([indices, bound]);
  }
}

/** An empty buffer is never read, because PJRT treats a read of 0 bytes as a query for its size. */
function hasDeviceData({ buffer, spec }: Value): boolean {
  return buffer !== 0 && spec.size > 0;
}

/** Copies into the array type of `dtype`, which the JavaScript kernels do not always return. */
function typedCopy(values: tf.TypedArray, dtype: tf.DataType): tf.TypedArray {
  const copy = tf.util.getTypedArrayFromDType(dtype as tf.NumericDataType, values.length);
  copy.set(values);
  return copy;
}

function isZerosOrOnes(values: tf.TypedArray): boolean {
  const first = values[0];
  if (first !== 0 && first !== 1) return false;
  for (let index = 1; index < values.length; index++) if (values[index] !== first) return false;
  return true;
}
