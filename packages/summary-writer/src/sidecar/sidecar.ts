import type { MessagePort } from 'node:worker_threads';
import { toPlainError } from '@pkg/shared/errors';
import { collectGarbage } from '../protocol/garbage.js';
import type { Job } from '../protocol/jobs.js';
import {
  type Envelope,
  type Notice,
  type Request,
  type Reservation,
  takeMessages,
  type WriterSettings,
} from '../protocol/messages.js';
import { pulse, Signal } from '../protocol/signals.js';
import { JobRunner } from './job-runner.js';
import { Mirrors } from './mirrors.js';
import { ReleaseTimer } from './release-timer.js';
import { RunLog } from './run-log.js';
import { ScalarReader } from './scalar-reader.js';
import type { Writer } from './writer.js';

/**
 * The caller treats a long silence as a dead sidecar, so ticks are never further apart than this.
 */
const MAX_TICK_MS = 300;

/** Serves all the writers of one thread: takes their commands in call order and routes them. */
export class Sidecar {
  readonly #port: MessagePort;
  readonly #signals: Int32Array;
  readonly #scalars: ScalarReader;
  readonly #jobs = new JobRunner();
  readonly #mirrors = new Mirrors();
  readonly #writers = new Map<number, Writer>();
  readonly #runs = new Map<string, RunLog>();
  /** The jobs that have not been appended yet. */
  readonly #unfinished = new Set<Promise<void>>();
  readonly #releaseTimer = new ReleaseTimer(() => this.#notify({ type: 'release' }));
  #tickTimer: NodeJS.Timeout | undefined;
  #tickMs = Number.POSITIVE_INFINITY;

  constructor(port: MessagePort, signals: Int32Array, scalars: Float64Array) {
    this.#port = port;
    this.#signals = signals;
    this.#scalars = new ScalarReader(scalars, signals);
  }

  listen(): void {
    this.#port.on('message', (envelope: Envelope) => this.#enqueue(envelope));
  }

  /**
   * Node keeps reading a port for as long as messages keep coming. If each were handled at once, a
   * caller in a tight loop would refill the port and starve the timer, the pool and the file.
   */
  #enqueue(envelope: Envelope): void {
    setImmediate(() => this.#receive(envelope));
  }

  #receive({ command, scalarsBefore }: Envelope): void {
    this.#scalars.readUpTo(scalarsBefore);
    switch (command.type) {
      case 'open':
        this.#open(command.writer, command.settings);
        break;
      case 'series':
        this.#scalars.addSeries(
          command.series,
          this.#writer(command.writer),
          command.tag,
          command.description,
        );
        break;
      case 'job': {
        const done = this.#run(this.#writer(command.writer), command.job, command.reservation);
        this.#unfinished.add(done);
        void done.then(() => this.#unfinished.delete(done));
        break;
      }
      case 'release':
        void this.#release();
        break;
      case 'request':
        void this.#answer(command.id, command.writers, command.request);
        break;
      case 'exit':
        void this.#exit(command.withMirrors);
        break;
    }
  }

  #writer(id: number): Writer {
    return this.#writers.get(id) as Writer;
  }

  #notify(notice: Notice): void {
    this.#port.postMessage(notice);
    Atomics.store(this.#signals, Signal.hasNotices, 1);
  }

  #open(id: number, settings: WriterSettings): void {
    const report: Writer['report'] = (error, lost) =>
      this.#notify({
        type: 'error',
        writer: id,
        error: toPlainError(error, 'ERR_LOGGING'),
        lost,
      });
    const run = this.#runs.get(settings.directory) ?? new RunLog(settings.directory);
    const writer = { settings, run, report, series: [] };
    this.#runs.set(settings.directory, run);
    this.#writers.set(id, writer);
    run.join(report, settings.purgeStep);
    this.#mirrors.join(writer);
    // Reschedule only for a shorter interval. If every new writer reset the timer, it might never
    // fire.
    if (tickMsOf(writer) < this.#tickMs) this.#scheduleTick(tickMsOf(writer));
  }

  async #run(writer: Writer, job: Job, { kibibytes, busy }: Reservation): Promise<void> {
    const encoded = this.#jobs.run(job, writer.settings).catch((error) => {
      writer.report(error, true);
      return {};
    });
    await writer.run.addWhenReady(job.tag, encoded);
    if (busy) Atomics.store(busy, 0, 0);
    const pendingKiB = Atomics.sub(this.#signals, Signal.pendingKiB, kibibytes);
    pulse(this.#signals);
    this.#releaseTimer.note(Math.max(pendingKiB, kibibytes));
  }

  /** Frees the arena that the caller has just dropped, on this thread and in the pool. */
  async #release(): Promise<void> {
    await Promise.all(this.#unfinished);
    await this.#jobs.retirePool();
    collectGarbage();
  }

  async #answer(id: number, ids: number[], request: Request): Promise<void> {
    const writers = ids.map((writer) => this.#writer(writer));
    const errors = await Promise.all(writers.map(({ run }) => run.flush()));
    if (request.action === 'sync')
      errors.push(await this.#mirrors.sync(writers[0], request.remove));
    if (request.action === 'close') {
      errors.push(await this.#mirrors.leave(writers));
      for (const writer of ids) this.#close(writer);
    }
    const error = errors.find(Boolean);
    this.#notify({ type: 'reply', id, error: error && toPlainError(error, 'ERR_LOGGING') });
  }

  #close(id: number): void {
    const writer = this.#writer(id);
    this.#writers.delete(id);
    this.#scalars.removeSeries(writer);
    if (writer.run.leave(writer.report)) this.#runs.delete(writer.settings.directory);
  }

  async #exit(withMirrors: boolean): Promise<void> {
    await Promise.all([...this.#runs.values()].map((run) => run.flushForExit()));
    if (withMirrors) await this.#mirrors.stopForExit();
    Atomics.add(this.#signals, Signal.exitsDone, 1);
    pulse(this.#signals);
  }

  /** With no writer open, the delay is infinite. */
  #scheduleTick(delayMs: number): void {
    clearTimeout(this.#tickTimer);
    this.#tickMs = delayMs;
    if (Number.isFinite(delayMs)) this.#tickTimer = setTimeout(() => this.#tick(), delayMs);
  }

  #tick(): void {
    let tickMs = Number.POSITIVE_INFINITY;
    for (const writer of this.#writers.values()) tickMs = Math.min(tickMs, tickMsOf(writer));
    this.#scheduleTick(tickMs);
    // The count is read first: the commands that its scalars depend on are then on the port already.
    const logged = Atomics.load(this.#signals, Signal.scalarsLogged);
    for (const envelope of takeMessages<Envelope>(this.#port)) {
      this.#enqueue(envelope);
      if (((envelope.scalarsBefore - logged) | 0) > 0) break;
    }
    setImmediate(() => {
      this.#scalars.readUpTo(logged);
      for (const run of this.#runs.values()) run.tick();
      pulse(this.#signals);
    });
  }
}

/**
 * Three ticks fit in a flush interval: one finds a scalar in the ring, the next lets it past a slow
 * job, and the third is slack.
 */
function tickMsOf({ settings }: Writer): number {
  return Math.min(settings.flushIntervalMs / 3, MAX_TICK_MS);
}
