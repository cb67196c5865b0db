import { fromPlainError } from '@pkg/shared/errors';
import type * as tf from '@tensorflow/tfjs';
import { copyShared } from '../copy-shared.js';
import type { Device, KernelTraits, Program } from '../device.js';
import type { KernelCall, Spec } from '../graph.js';
import { borrow } from '../loans.js';
import { DeviceThread } from './device-thread.js';
import { describeKernel } from './lowerings/table.js';
import { programText } from './program-text.js';
import type { Command, DeviceInfo, NumericType, Reply, ThreadData } from './protocol.js';
import { Staging } from './staging.js';

/** The loop lets this many launches queue up, which is enough to keep the card busy. */
const QUEUED_LAUNCHES = 8;
/** Code that never yields blocks once this many launches are queued. */
const MAX_LAUNCHES = 64;
/** An upload of this size is sent at once, so that it overlaps the JavaScript of its step. */
const LARGE_UPLOAD_BYTES = 2 ** 20;
/** A compile is reported once it has taken this long, and again after every `REMINDER_MS`. */
const LONG_COMPILE_MS = 2000;
const REMINDER_MS = 30_000;

const ARRAYS = { float32: Float32Array, int32: Int32Array, bool: Uint8Array };

/** What may change while the device stays open. */
export interface DeviceSettings {
  /** Whether products of float32 may use TensorFloat-32. */
  tf32: boolean;
  /** The folder of compiled programs, or `false` for none. */
  cacheDir: string | false;
  /** Receives notices, such as that of a long compile. */
  log: (line: string) => void;
}

/** What the training thread has asked of the device so far. */
export type Counts = Record<
  'compiles' | 'cacheHits' | 'launches' | 'uploads' | 'uploadedBytes' | 'reads' | 'blockingWaits',
  number
>;

type ReadReply = Extract<Reply, { request: number }>;

/** Lowers programs to StableHLO, and has the device's thread compile and run them. */
export class XlaDevice implements Device {
  readonly isSynchronous = false;
  settings: DeviceSettings;
  readonly counts: Counts = {
    compiles: 0,
    cacheHits: 0,
    launches: 0,
    uploads: 0,
    uploadedBytes: 0,
    reads: 0,
    blockingWaits: 0,
  };
  readonly #thread: DeviceThread;
  readonly #staging: Staging;
  /** What to do with the reply to each read that is under way. */
  readonly #reads = new Map<number, (reply: ReadReply) => void>();
  #lastWait: Promise<void> = Promise.resolve();
  #info: DeviceInfo | undefined;
  #outbox: Command[] = [];
  #freed: number[] = [];
  #lastBuffer = 0;
  #lastProgram = 0;
  /**
   * The compile that is under way, when it was first seen, and when the user is next told of it.
   */
  #compile = { program: 0, seenAt: 0, tellAt: 0, hasTold: false };

  constructor(data: Omit<ThreadData, 'port' | 'cells'>, settings: DeviceSettings) {
    this.settings = settings;
    this.#thread = new DeviceThread(data, {
      onReply: (reply) => this.#receive(reply),
      onTick: () => this.#reportLongCompile(),
    });
    this.#staging = new Staging(this.#thread);
  }

  /** Waits until the plugin has opened its device. */
  async opened(): Promise<DeviceInfo> {
    await this.#thread.wait(() => this.#info !== undefined);
    return this.#info as DeviceInfo;
  }

  describe(call: KernelCall): KernelTraits | undefined {
    return describeKernel(call);
  }

  compile(program: Program, store: boolean): number {
    const { tf32, cacheDir } = this.settings;
    const cache = cacheDir === false ? undefined : { directory: cacheDir, store };
    const text = programText(program, tf32);
    this.#outbox.push({ kind: 'compile', program: ++this.#lastProgram, text, cache });
    return this.#lastProgram;
  }

  unload(program: number): void {
    this.#outbox.push({ kind: 'unload', program });
  }

  upload(values: tf.TypedArray, { shape, dtype, size }: Spec): number {
    if (this.#staging.isFull) {
      this.#send();
      this.#block(() => !this.#staging.isFull);
    }
    const View = ARRAYS[dtype as NumericType];
    const byteLength = size * View.BYTES_PER_ELEMENT;
    const { nextBatch } = this.#thread;
    const isLent = borrow(values, () => this.#thread.isDone(nextBatch));
    const block = isLent ? values.buffer : this.#staging.take(byteLength);
    if (!isLent) copyShared(new View(block as never, 0, size), values);
    const bytes = new Uint8Array(block, isLent ? values.byteOffset : 0, byteLength);
    const buffer = ++this.#lastBuffer;
    this.#push({ kind: 'upload', buffer, bytes, shape, dtype: dtype as NumericType });
    this.counts.uploads++;
    this.counts.uploadedBytes += byteLength;
    if (byteLength >= LARGE_UPLOAD_BYTES) this.#send();
    return buffer;
  }

  launch(program: number, inputs: number[], packed: Int32Array, outputCount: number): number[] {
    const firstOutput = this.#lastBuffer + 1;
    this.#lastBuffer += outputCount;
    this.#push({ kind: 'launch', program, inputs, packed, firstOutput, outputCount });
    this.counts.launches++;
    this.#send();
    if (this.#backlog > MAX_LAUNCHES) this.#block(() => this.#backlog <= MAX_LAUNCHES);
    return Array.from({ length: outputCount }, (_, index) => firstOutput + index);
  }

  async read(buffer: number, spec: Spec): Promise<tf.TypedArray> {
    const reply = await new Promise<ReadReply>((resolve, reject) => {
      const request = this.#startRead(buffer, spec, resolve);
      // The wait keeps the process alive and notices a dead thread. Replies come in order, so the
      // waits can run one after another, and one active wait delivers them all.
      this.#lastWait = this.#lastWait
        .then(() => this.#thread.wait(() => !this.#reads.has(request)))
        .catch(reject);
    });
    return valuesOf(reply, spec);
  }

  readSync(buffer: number, spec: Spec): tf.TypedArray {
    let reply: ReadReply | undefined;
    this.#startRead(buffer, spec, (received) => {
      reply = received;
    });
    this.#block(() => reply !== undefined);
    return valuesOf(reply as ReadReply, spec);
  }

  free(buffer: number): void {
    this.#freed.push(buffer);
  }

  waitForRoom(): Promise<void> | undefined {
    const hasRoom = (): boolean => this.#backlog < QUEUED_LAUNCHES;
    return hasRoom() ? undefined : this.#thread.wait(hasRoom);
  }

  get #backlog(): number {
    return (this.counts.launches - this.#thread.launchesDone) | 0;
  }

  #block(until: () => boolean): void {
    this.counts.blockingWaits++;
    this.#thread.waitSync(until);
  }

  /** Buffers that are no longer needed go first, to make room for what the command allocates. */
  #push(command: Command): void {
    if (this.#freed.length > 0) this.#outbox.push({ kind: 'free', buffers: this.#freed });
    this.#freed = [];
    this.#outbox.push(command);
  }

  #send(): void {
    this.#thread.send(this.#outbox);
    this.#outbox = [];
  }

  #startRead(buffer: number, { size, dtype }: Spec, onReply: (reply: ReadReply) => void): number {
    const request = ++this.counts.reads;
    const byteLength = size * ARRAYS[dtype as NumericType].BYTES_PER_ELEMENT;
    this.#reads.set(request, onReply);
    this.#push({ kind: 'read', request, buffer, byteLength });
    this.#send();
    return request;
  }

  #receive(reply: Reply): void {
    if ('request' in reply) {
      this.#reads.get(reply.request)?.(reply);
      this.#reads.delete(reply.request);
    } else if (reply.kind === 'warning') this.settings.log(reply.line);
    else if (reply.kind === 'compiled') {
      this.counts[reply.fromCache ? 'cacheHits' : 'compiles']++;
      const { program, hasTold } = this.#compile;
      if (hasTold && program === reply.program)
        this.settings.log(`Compiled in ${seconds(reply.ms)}.`);
    } else if (reply.kind === 'opened') this.#info = reply.device;
  }

  #reportLongCompile(): void {
    const program = this.#thread.compiling;
    if (program === 0) return;
    const now = performance.now();
    if (program !== this.#compile.program) {
      this.#compile = { program, seenAt: now, tellAt: now + LONG_COMPILE_MS, hasTold: false };
    }
    const { seenAt, tellAt, hasTold } = this.#compile;
    if (now < tellAt) return;
    this.#compile = { program, seenAt, tellAt: now + REMINDER_MS, hasTold: true };
    const kept = this.settings.cacheDir === false ? '' : ', and later runs reuse the result';
    this.settings.log(
      hasTold
        ? `Still compiling, after ${seconds(now - seenAt)}…`
        : `Compiling with XLA. This happens once for each batch shape${kept}…`,
    );
  }
}

function valuesOf(reply: ReadReply, { dtype }: Spec): tf.TypedArray {
  if (reply.kind === 'failedToRead') throw fromPlainError(reply.error);
  return new ARRAYS[dtype as NumericType](reply.bytes);
}

function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(1)} s`;
}
