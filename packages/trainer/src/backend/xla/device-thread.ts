import {
  MessageChannel,
  type MessagePort,
  receiveMessageOnPort,
  Worker,
} from 'node:worker_threads';
import { fromPlainError } from '@pkg/shared/errors';
import { Cell, type Command, type Reply, type ThreadData } from './protocol.js';

/** How often a wait stops to call `onTick`. */
const TICK_MS = 250;

interface Listeners {
  onReply(reply: Reply): void;
  /** Called now and then during a wait, even one that blocks the event loop. */
  onTick(): void;
}

/**
 * The training thread's connection to the device's thread. It does not keep an idle process alive.
 */
export class DeviceThread {
  readonly #port: MessagePort;
  readonly #cells = new Int32Array(new SharedArrayBuffer(4 * Object.keys(Cell).length));
  readonly #listeners: Listeners;
  #batchesSent = 0;
  #waits = 0;
  /** Why the device's thread has ended, if it has. */
  #failure: Error | undefined;

  constructor(data: Omit<ThreadData, 'port' | 'cells'>, listeners: Listeners) {
    const { port1, port2 } = new MessageChannel();
    this.#port = port1;
    this.#listeners = listeners;
    const workerData: ThreadData = { ...data, port: port2, cells: this.#cells };
    // Flags such as `--input-type` are for the program, and would keep the thread from starting.
    const options = { workerData, transferList: [port2], execArgv: [] };
    const worker = new Worker(new URL('./worker/main.js', import.meta.url), options);
    worker.on('error', (error) => {
      this.#failure = error;
    });
    worker.unref();
    port1.on('message', (reply) => this.#receive(reply)).unref();
  }

  /** The number that the next batch will have. Numbers wrap around, as an int32 does. */
  get nextBatch(): number {
    return (this.#batchesSent + 1) | 0;
  }

  /** The number of launches that have been carried out. It wraps around too. */
  get launchesDone(): number {
    return Atomics.load(this.#cells, Cell.launchesDone);
  }

  /** The id of the program that is being compiled, or 0. */
  get compiling(): number {
    return Atomics.load(this.#cells, Cell.compiling);
  }

  isDone(batch: number): boolean {
    return ((Atomics.load(this.#cells, Cell.batchesDone) - batch) | 0) >= 0;
  }

  send(commands: Command[]): void {
    this.#batchesSent = this.nextBatch;
    this.#port.postMessage(commands);
  }

  /** Blocks this thread until a condition holds. */
  waitSync(holds: () => boolean): void {
    for (let seen = this.#poll(holds); seen !== undefined; seen = this.#poll(holds)) {
      Atomics.wait(this.#cells, Cell.progress, seen, TICK_MS);
    }
  }

  async wait(holds: () => boolean): Promise<void> {
    this.#waits++;
    this.#port.ref();
    try {
      for (let seen = this.#poll(holds); seen !== undefined; seen = this.#poll(holds)) {
        await Atomics.waitAsync(this.#cells, Cell.progress, seen, TICK_MS).value;
      }
    } finally {
      if (--this.#waits === 0) this.#port.unref();
    }
  }

  #receive(reply: Reply): void {
    if (reply.kind === 'ended') this.#failure = fromPlainError(reply.error);
    else this.#listeners.onReply(reply);
  }

  /**
   * Handles the replies that have arrived. If the condition is still false, returns the progress
   * count to wait on.
   */
  #poll(holds: () => boolean): number | undefined {
    const seen = Atomics.load(this.#cells, Cell.progress);
    for (let next = receiveMessageOnPort(this.#port); next; next = receiveMessageOnPort(this.#port))
      this.#receive(next.message);
    if (holds()) return undefined;
    if (this.#failure) throw this.#failure;
    this.#listeners.onTick();
    return seen;
  }
}
