import { existsSync } from 'node:fs';
import { MessageChannel, type MessagePort, SHARE_ENV, Worker } from 'node:worker_threads';
import { fromPlainError, messageOf, SidelogError } from '@pkg/shared/errors';
import {
  type Command,
  type Envelope,
  type Notice,
  type Request,
  type SidecarData,
  takeMessages,
} from '../protocol/messages.js';
import { RING_BYTES } from '../protocol/scalar-ring.js';
import { SIGNALS_BYTES, Signal } from '../protocol/signals.js';

/**
 * The sidecar sends a heartbeat several times a second. After this long without one, it counts as
 * dead.
 */
const SILENCE_LIMIT_SECONDS = 60;

/** Receives a writer's errors, and whether each one lost data. */
type ErrorListener = (error: SidelogError, lost: boolean) => void;

/** One sidecar thread as the caller sees it, from its start to its death. */
export class SidecarLink {
  readonly signals: Int32Array = new Int32Array(new SharedArrayBuffer(SIGNALS_BYTES));
  readonly scalars: Float64Array = new Float64Array(new SharedArrayBuffer(RING_BYTES));
  /** The listeners of the open writers, by id. */
  readonly writers: Map<number, ErrorListener> = new Map();
  /** Why the sidecar is gone, once it is. */
  death: SidelogError | undefined;
  readonly #worker: Worker;
  readonly #port: MessagePort;
  readonly #replies = new Map<number, (error?: SidelogError) => void>();
  readonly #onRelease: () => void;
  #nextId = 0;
  #isReportingAtExit = false;

  /** @param onRelease Frees the memory that jobs are copied into. */
  constructor(onRelease: () => void) {
    this.#onRelease = onRelease;
    const { port1, port2 } = new MessageChannel();
    const workerData = { port: port2, signals: this.signals.buffer, scalars: this.scalars.buffer };
    this.#worker = new Worker(sidecarEntry(), {
      workerData: workerData as SidecarData,
      transferList: [port2],
      env: SHARE_ENV,
      // The program's own flags, such as `--input-type` with `node -e`, would break a worker.
      execArgv: [],
    });
    this.#worker.on('error', (error) => this.#die(messageOf(error)));
    this.#worker.on('exit', (code) => this.#die(`it exited with code ${code}`));
    this.#worker.unref();
    this.#port = port1.on('message', (notice: Notice) => this.#handle(notice));
    this.#port.unref();
  }

  /** A number that names a writer, a series or a request to this sidecar. */
  newId(): number {
    return this.#nextId++;
  }

  post(command: Command): void {
    const scalarsBefore = this.signals[Signal.scalarsLogged];
    this.#port.postMessage({ command, scalarsBefore } satisfies Envelope);
  }

  /** Posts a request and holds the process open until it is answered, with its error if any. */
  request(writers: number[], request: Request): Promise<SidelogError | undefined> {
    if (this.death) return Promise.resolve(this.death);
    const id = this.newId();
    this.post({ type: 'request', id, writers, request });
    this.#worker.ref();
    return new Promise((resolve) => this.#replies.set(id, resolve));
  }

  /** Handles the notices that have come, without waiting for the event loop. */
  poll(): void {
    for (const notice of this.#takeNotices()) this.#handle(notice);
    if (Atomics.load(this.signals, Signal.stopped) !== 0) this.#die('it crashed');
  }

  /** Blocks this thread until `isDone()`. Returns false if the sidecar died instead. */
  waitUntil(isDone: () => boolean): boolean {
    // This counts timeouts rather than clock time, so that a suspended machine does not look like a
    // dead sidecar.
    for (let silentSeconds = 0; !this.death; ) {
      const pulse = Atomics.load(this.signals, Signal.pulse);
      if (isDone()) return true;
      if (Atomics.load(this.signals, Signal.stopped) !== 0) this.poll();
      else if (Atomics.wait(this.signals, Signal.pulse, pulse, 1000) !== 'timed-out')
        silentSeconds = 0;
      else if (++silentSeconds === SILENCE_LIMIT_SECONDS) this.#die('it stopped answering');
    }
    return false;
  }

  /** Blocks until all that was logged is on disk, and if asked until the mirrors have had their last sync. */
  finish(withMirrors: boolean): void {
    if (this.writers.size === 0) return;
    const before = Atomics.load(this.signals, Signal.exitsDone);
    this.post({ type: 'exit', withMirrors });
    this.waitUntil(() => Atomics.load(this.signals, Signal.exitsDone) !== before);
    const notices = [...this.#takeNotices()];
    // An `onError` that logs calls this method again. Reporting to it from there would recurse for
    // ever.
    if (this.#isReportingAtExit) return;
    this.#isReportingAtExit = true;
    for (const notice of notices) this.#handle(notice);
    this.#isReportingAtExit = false;
    this.poll();
  }

  #takeNotices(): Iterable<Notice> {
    Atomics.store(this.signals, Signal.hasNotices, 0);
    return takeMessages(this.#port);
  }

  #handle(notice: Notice): void {
    if (notice.type === 'release') {
      this.#onRelease();
      return;
    }
    if (notice.type === 'error') {
      this.writers.get(notice.writer)?.(fromPlainError(notice.error), notice.lost);
      return;
    }
    this.#replies.get(notice.id)?.(notice.error && fromPlainError(notice.error));
    this.#replies.delete(notice.id);
    if (this.#replies.size === 0) this.#worker.unref();
  }

  #die(reason: string): void {
    if (this.death) return;
    const message = `The logging thread died (${reason}); what it had not yet written is lost`;
    const death = new SidelogError('ERR_SIDECAR_DIED', message);
    this.death = death;
    this.#worker.unref();
    void this.#worker.terminate();
    for (const reply of this.#replies.values()) reply(death);
    for (const listener of this.writers.values()) listener(death, true);
  }
}

function sidecarEntry(): URL {
  // Bundlers move this code away from the worker's file, and some leave no `import.meta.url`.
  const entry = import.meta.url && new URL('../sidecar/start.js', import.meta.url);
  if (entry && existsSync(entry)) return entry;
  throw new SidelogError(
    'ERR_BUNDLED',
    "sidelog starts threads from its own files, so it cannot be bundled: mark it as external (esbuild: '--external:@pkg/*')",
  );
}
