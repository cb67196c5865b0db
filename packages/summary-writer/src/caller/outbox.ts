import { checkLimit } from '../input/checks.js';
import { collectGarbage } from '../protocol/garbage.js';
import type { Job } from '../protocol/jobs.js';
import { LIMITS } from '../protocol/limits.js';
import { Column, PAGE_ROWS, RING_ROWS, rowOf } from '../protocol/scalar-ring.js';
import { Signal } from '../protocol/signals.js';
import { Arena, type Block } from './arena.js';
import { ContentCopy } from './content-copy.js';
import { Exit } from './exit.js';
import { SidecarLink } from './sidecar-link.js';

/** Up to this size, copying arrays into the message is as quick as using the arena. */
const SMALL_JOB_BYTES = 32 * 1024;
/**
 * Even a tiny job counts as this size, so that `maxPendingBytes` also bounds how long the queue
 * takes.
 */
const MIN_JOB_KIB = 32;
/** A sidecar that has died this often is not started again. */
const MAX_STARTS = 5;

/** Hands this thread's scalars and jobs to its sidecar, and blocks while there is no room. */
export class Outbox {
  static #current: Outbox | undefined;
  static #starts = 0;
  static readonly exit: Exit = new Exit((withMirrors) => Outbox.#current?.link.finish(withMirrors));

  /**
   * The outbox that all writers share. It starts the sidecar on first use, and again if the sidecar
   * has died.
   */
  static shared(): Outbox {
    if (!Outbox.#current || (Outbox.#current.link.death && Outbox.#starts < MAX_STARTS)) {
      Outbox.#current = new Outbox();
      Outbox.#starts++;
    }
    return Outbox.#current;
  }

  readonly link: SidecarLink = new SidecarLink(() => this.#release());
  #arena = new Arena();
  #scalarsLogged = 0;

  /** Adds a scalar, which the sidecar sees after {@link commit}. */
  addScalar(series: number, value: number, step: number, wallTime: number): void {
    const count = this.#scalarsLogged;
    if ((count & (PAGE_ROWS - 1)) === 0) this.#turnPage();
    const { scalars } = this.link;
    const row = rowOf(count);
    scalars[row + Column.series] = series;
    scalars[row + Column.value] = value;
    scalars[row + Column.step] = step;
    scalars[row + Column.wallTime] = wallTime;
    this.#scalarsLogged = (count + 1) | 0;
  }

  /** Ends a logging call, and makes its scalars visible to the sidecar. */
  commit(): void {
    this.#publishScalars();
    Outbox.exit.afterCall();
  }

  /**
   * Copies a job's data and posts it. It blocks at `maxPendingBytes`, but one job of any size may
   * be pending alone.
   */
  addJob(writer: number, job: Job, maxPendingBytes: number): void {
    const content = new ContentCopy(job.content);
    const bytes = content.arrayBytes + content.otherBytes;
    checkLimit('bytes', bytes, LIMITS.bytes);
    const kibibytes = Math.max(MIN_JOB_KIB, Math.ceil(bytes / 1024));
    const { signals } = this.link;

    let block: Block | undefined;
    const hasRoom = this.link.waitUntil(() => {
      const pending = Atomics.load(signals, Signal.pendingKiB);
      if (pending > 0 && (pending + kibibytes) * 1024 > maxPendingBytes) return false;
      if (content.arrayBytes <= SMALL_JOB_BYTES) return true;
      block = this.#arena.allocate(content.arrayBytes, maxPendingBytes);
      return block !== undefined;
    });
    if (!hasRoom) return;

    try {
      const copy = { ...job, content: content.fill(block) } as Job;
      this.link.post({
        type: 'job',
        writer,
        job: copy,
        reservation: { kibibytes, busy: block?.busy },
      });
    } catch (error) {
      // A renderer's data may hold something that cannot be cloned.
      block?.busy.fill(0);
      throw error;
    }
    Atomics.add(signals, Signal.pendingKiB, kibibytes);
  }

  /** Jobs that are still in the old arena keep it until they are done. */
  #release(): void {
    this.#arena = new Arena();
    collectGarbage();
    this.link.post({ type: 'release' });
  }

  #publishScalars(): void {
    Atomics.store(this.link.signals, Signal.scalarsLogged, this.#scalarsLogged);
  }

  #turnPage(): void {
    const { signals } = this.link;
    this.#publishScalars();
    this.link.post({ type: 'page' });
    this.link.waitUntil(() => {
      const waiting = (this.#scalarsLogged - Atomics.load(signals, Signal.scalarsTaken)) | 0;
      return waiting <= RING_ROWS - PAGE_ROWS;
    });
  }
}
