import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';
import { tensorsIn } from '../step/tensors.js';
import { LookAhead } from './look-ahead.js';
import { type DataSource, openPass, type Pass, type Sized } from './source.js';

/** Where a feed is in its data. */
interface Position {
  pass: number;
  /** The batches taken from this pass. */
  offset: number;
}

type Fetched = Sized<unknown> | undefined;

/**
 * Hands out a source's batches, prefetches the next ones, and disposes of their tensors. Tensors
 * that are older than the feed, or were kept with `tf.keep`, are left to their owner.
 */
export class Feed {
  position: Position;
  readonly #source: DataSource<unknown>;
  readonly #identity: Omit<Pass, 'epoch'>;
  readonly #firstTensorId = tf.tidy(() => tf.scalar(0).id);
  #ahead: LookAhead<Sized<unknown>> | undefined;
  #current: unknown;
  #waitMs = 0;
  #wake: ((nothing: undefined) => void) | undefined;

  constructor(source: DataSource<unknown>, identity: Omit<Pass, 'epoch'>, position: Position) {
    this.#source = source;
    this.#identity = identity;
    this.position = position;
  }

  /** Waits for the next batch. Returns `undefined` at the end of the pass, or if interrupted. */
  async peek(): Promise<Fetched> {
    const startMs = performance.now();
    this.#ahead ??= this.#openPass();
    const next = await new Promise<Fetched>((resolve, reject) => {
      this.#wake = resolve;
      this.#ahead?.peek().then(resolve, reject);
    });
    this.#waitMs += performance.now() - startMs;
    return next;
  }

  /**
   * Awaits `pause`, during which the source can use the thread. The time until the batch that it is
   * making arrives counts as waiting for data.
   */
  async lend(pause: Promise<unknown>): Promise<void> {
    if (this.#ahead?.arriving) {
      const startMs = performance.now();
      await Promise.race([this.#ahead.arriving, pause]);
      this.#waitMs += performance.now() - startMs;
    }
    await pause;
  }

  /** Returns the time that the caller has waited for data, and resets it. */
  takeWaitMs(): number {
    const waitMs = this.#waitMs;
    this.#waitMs = 0;
    return waitMs;
  }

  /**
   * Consumes the batch that {@link peek} returned. If this rank has no batch left, repeats its last
   * one with size 0.
   */
  take(next: Fetched): Sized<unknown> {
    this.position.offset++;
    if (!next) {
      if (this.#current !== undefined) return { batch: this.#current, size: 0 };
      throw new SidelogError('ERR_INVALID_DATA', `Rank ${this.#identity.rank} has no data`);
    }
    const startMs = performance.now();
    this.#hold(next.batch);
    this.#ahead?.shift();
    this.#waitMs += performance.now() - startMs;
    return next;
  }

  /** Ends a wait in {@link peek}, so that a stalled source cannot keep a run from stopping. */
  interrupt(): void {
    this.#wake?.(undefined);
  }

  /** Leaves this pass for the next. */
  nextPass(): void {
    this.#leavePass();
    this.position = { pass: this.position.pass + 1, offset: 0 };
  }

  close(): void {
    this.#leavePass();
    this.#hold(undefined);
  }

  #openPass(): LookAhead<Sized<unknown>> {
    const { pass, offset } = this.position;
    const discard = (batch: unknown): void => tf.dispose(this.#owned(batch));
    const batches = openPass(this.#source, { ...this.#identity, epoch: pass }, offset, {
      skip: (batch) => this.#hold(batch),
      discard,
    });
    return new LookAhead(batches, ({ batch }) => discard(batch));
  }

  #leavePass(): void {
    this.#ahead?.close();
    this.#ahead = undefined;
  }

  /** Makes this the current batch, and disposes of the previous one's tensors that it lacks. */
  #hold(batch: unknown): void {
    const tensors = tensorsIn(batch);
    const held = new Set(tensors);
    for (const tensor of this.#owned(this.#current)) {
      if (!held.has(tensor)) tensor.dispose();
    }
    this.#current = batch;
    if (tensors.some((tensor) => tensor.isDisposed)) {
      throw new SidelogError(
        'ERR_INVALID_DATA',
        'A batch holds a disposed tensor. The runner disposes of batches that are made during ' +
          'the run; wrap a tensor in tf.keep() to give it more than once',
      );
    }
  }

  #owned(batch: unknown): tf.Tensor[] {
    return tensorsIn(batch).filter(
      (tensor) =>
        tensor.id > this.#firstTensorId && !tensor.kept && !(tensor instanceof tf.Variable),
    );
  }
}
