import type { StoredProgress } from '../checkpoint/format.js';
import { isEvery } from './intervals.js';

/** What a run does next. */
type Phase =
  /** The next iteration, or the end of the epoch if its data has run out. */
  | 'training'
  /** A validation that `valEveryIters` or `valAtStart` has made due. */
  | 'validating'
  /** The validation at an epoch's end. The epoch counts once that is over. */
  | 'validatingEpoch';

/** What decides when a run validates and ends. */
export interface Limits {
  readonly maxIters?: number;
  readonly maxEpochs?: number;
  /** The iterations in an epoch, if known. */
  readonly epochLength: number | undefined;
  readonly validates: boolean;
  readonly valEveryIters?: number;
  readonly valEveryEpochs?: number;
  readonly valAtStart?: boolean;
}

/** How far a run has come, and so when it validates and ends. */
export class RunProgress {
  readonly limits: Limits;
  #epoch = 0;
  #iter = 0;
  #innerIter = 0;
  #phase: Phase = 'training';

  constructor(limits: Limits, stored?: StoredProgress) {
    this.limits = limits;
    if (!stored) {
      if (limits.valAtStart) this.#phase = 'validating';
      return;
    }
    this.#epoch = stored.epoch;
    this.#iter = stored.iter;
    this.#innerIter = stored.innerIter;
    if (stored.validationDue) this.#phase = stored.epochEnded ? 'validatingEpoch' : 'validating';
  }

  /** The number of finished epochs. */
  get epoch(): number {
    return this.#epoch;
  }

  /** The number of finished iterations. */
  get iter(): number {
    return this.#iter;
  }

  /** The number of finished iterations in this epoch. */
  get innerIter(): number {
    return this.#innerIter;
  }

  get isValidationDue(): boolean {
    return this.#phase !== 'training';
  }

  /**
   * The iteration at which the run ends, if that can be told. It counts from where the run stands,
   * since earlier epochs may have had another length.
   */
  get lastIter(): number | undefined {
    const { maxIters, maxEpochs, epochLength } = this.limits;
    if (maxEpochs === undefined || epochLength === undefined) return maxIters;
    const done = this.#phase === 'validatingEpoch' ? epochLength : this.#innerIter;
    const left = Math.max(0, (maxEpochs - this.#epoch) * epochLength - done);
    return Math.min(this.#iter + left, maxIters ?? Number.POSITIVE_INFINITY);
  }

  get isEpochFull(): boolean {
    return (
      this.#innerIter > 0 &&
      this.#innerIter >= (this.limits.epochLength ?? Number.POSITIVE_INFINITY)
    );
  }

  get isAtMaxIters(): boolean {
    return this.#iter >= (this.limits.maxIters ?? Number.POSITIVE_INFINITY);
  }

  get isOver(): boolean {
    return this.#isOverAfter(this.#epoch);
  }

  /** Whether the run ends with the epoch that is ending. */
  get isLastEpoch(): boolean {
    return this.#isOverAfter(this.#epoch + 1);
  }

  finishIter(): void {
    this.#iter++;
    this.#innerIter++;
    const { validates, valEveryIters } = this.limits;
    if (validates && isEvery(this.#iter, valEveryIters)) this.#phase = 'validating';
  }

  /** @param isWhole False if `maxIters` has cut the epoch short, which then does not count. */
  finishEpoch(isWhole: boolean): void {
    const {
      validates,
      valEveryIters,
      valEveryEpochs = valEveryIters ? undefined : 1,
    } = this.limits;
    const isScheduled = this.isLastEpoch || isEvery(this.#epoch + 1, valEveryEpochs);
    if (this.isValidationDue || (validates && isScheduled)) {
      this.#phase = isWhole ? 'validatingEpoch' : 'validating';
    } else if (isWhole) this.#countEpoch();
  }

  finishValidation(): void {
    if (this.#phase === 'validatingEpoch') this.#countEpoch();
    this.#phase = 'training';
  }

  /** Goes back to the start of the epoch. Its iterations so far still count for the run. */
  restartEpoch(): void {
    this.#innerIter = 0;
  }

  toStored(): StoredProgress {
    const { epoch, iter, innerIter, isValidationDue: validationDue } = this;
    return { epoch, iter, innerIter, epochEnded: this.#phase === 'validatingEpoch', validationDue };
  }

  #countEpoch(): void {
    this.#epoch++;
    this.#innerIter = 0;
  }

  #isOverAfter(epochs: number): boolean {
    return this.isAtMaxIters || epochs >= (this.limits.maxEpochs ?? Number.POSITIVE_INFINITY);
  }
}
