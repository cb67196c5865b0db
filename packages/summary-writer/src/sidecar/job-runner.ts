import { availableParallelism } from 'node:os';
import { setAwakeInterval } from '@pkg/shared/awake';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import { describe, printable } from '@pkg/shared/text';
import type { Piscina } from 'piscina';
import type { EncodeResult, EncodeTask } from '../pool/encode-worker.js';
import type { Encoded, Job } from '../protocol/jobs.js';
import type { WriterSettings } from '../protocol/messages.js';
import { GrowingLimit } from './growing-limit.js';
import { startPool } from './start-pool.js';

/** One for each core, within reason: each has a heap of its own. */
const MAX_THREADS = Math.min(Math.max(availableParallelism(), 2), 32);
/** The number of threads that start on demand. More start only if a backlog persists. */
const USUAL_THREADS = Math.min(MAX_THREADS, 4);
/** The pool runs at a lower priority than the caller. Only Linux has a priority for each thread. */
const NICENESS = process.platform === 'linux' ? 10 : 0;
const IDLE_TIMEOUT_MS = 60_000;
/** Encoding a job of at most this many values is quicker than sending it to the pool. */
const TINY_JOB_VALUES = 4096;
/** After this many timeouts in a row, a renderer's queued calls are dropped too. */
const MAX_TIMEOUTS = 3;

/** Encodes jobs: in the pool, or on this thread if they are tiny. */
export class JobRunner {
  #pool: Promise<Piscina> | undefined;
  #encoder: Promise<typeof import('../encoders/encode-job.js')> | undefined;
  // Jobs queue here rather than in the pool, so that a renderer's timeout does not include time in
  // the queue.
  readonly #limit = new GrowingLimit(USUAL_THREADS, MAX_THREADS);
  readonly #running = new Set<Promise<unknown>>();
  /** For each renderer, the times of its timeouts since its last success. */
  readonly #timeouts = new Map<string, number[]>();

  /** @throws An error that names the job, if it could not be encoded. */
  async run(job: Job, { directory, renderTimeoutMs }: WriterSettings): Promise<Encoded> {
    try {
      if (job.kind !== 'render' && isTiny(job)) {
        this.#encoder ??= import('../encoders/encode-job.js');
        return (await this.#encoder).encodeJob(job, directory);
      }
      const queuedAt = performance.now();
      const result = await this.#limit.run(() =>
        job.kind === 'render'
          ? this.#render(job, directory, renderTimeoutMs, queuedAt)
          : this.#inPool({ job, directory }),
      );
      if ('failure' in result) throw new Error(result.failure);
      return result;
    } catch (error) {
      const message = `${job.kind} ${describe(job.tag)} at step ${job.step} is lost: ${printable(messageOf(error))}`;
      throw new SidelogError(
        job.kind === 'render' ? 'ERR_RENDER_FAILED' : 'ERR_ENCODE_FAILED',
        message,
      );
    }
  }

  /** Ends the pool's threads, once they have finished their jobs. The next job starts new ones. */
  async retirePool(): Promise<void> {
    const pool = this.#pool;
    this.#pool = undefined;
    await Promise.allSettled(this.#running);
    await (await pool)?.destroy();
  }

  async #render(
    job: Job<'render'>,
    directory: string,
    timeoutMs: number,
    queuedAt: number,
  ): Promise<EncodeResult> {
    const renderer = `${job.content.module}#${job.content.export}`;
    const timeouts = (): number[] => this.#timeouts.get(renderer) ?? [];
    if (timeouts().length === MAX_TIMEOUTS && queuedAt < timeouts()[MAX_TIMEOUTS - 1]) {
      return { failure: `the renderer's last ${MAX_TIMEOUTS} calls did not return` };
    }
    const deadline = new AbortController();
    const timer = setAwakeInterval(
      (awakeMs) => {
        if (awakeMs >= timeoutMs) deadline.abort();
      },
      Math.ceil(timeoutMs / 20),
    );
    try {
      const result = await this.#inPool({ job, directory }, deadline.signal);
      this.#timeouts.delete(renderer);
      return result;
    } catch (error) {
      if (!deadline.signal.aborted) throw error;
      this.#timeouts.set(renderer, [...timeouts(), performance.now()].slice(-MAX_TIMEOUTS));
      return { failure: `the renderer did not return within ${timeoutMs} ms` };
    } finally {
      clearInterval(timer);
    }
  }

  async #inPool(task: EncodeTask, signal?: AbortSignal): Promise<EncodeResult> {
    this.#pool ??= startPool('encode-worker.js', {
      minThreads: 0,
      maxThreads: MAX_THREADS,
      idleTimeout: IDLE_TIMEOUT_MS,
      niceIncrement: NICENESS,
      // A worker that dies between jobs has lost nothing, and the next job starts another.
    }).then((pool) => pool.on('error', () => {}));
    // Failures come back as results, so a rejection means that the worker died. This job may not be
    // the cause.
    const result = this.#pool.then((pool) =>
      pool.run(task, { signal }).catch(() => pool.run(task, { signal })),
    );
    this.#running.add(result);
    return result.finally(() => this.#running.delete(result));
  }
}

function isTiny({ kind, content }: Job): boolean {
  switch (kind) {
    case 'histogram':
      return content.values.length <= TINY_JOB_VALUES;
    case 'text':
      return content.cells.length <= TINY_JOB_VALUES;
    case 'image': {
      const [first] = content.drawings;
      if (content.drawings.length !== 1 || first.boxes) return false;
      return 'pixels' in first.source && first.source.pixels.data.length <= TINY_JOB_VALUES;
    }
    default:
      return kind === 'hparams' || kind === 'outcome' || kind === 'layout' || kind === 'graph';
  }
}
