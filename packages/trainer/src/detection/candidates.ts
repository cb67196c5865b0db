import { maxOf, sumOfExps } from './softmax.js';

/** Each band of scores ends at this share of where it began, until they are negligible. */
const BAND_RATIO = 0.4;
const NEGLIGIBLE = 1e-5;
const ROUNDING = 1e-6;

/** A (roi, class) pair. */
interface Candidate {
  roi: number;
  classId: number;
  score: number;
}

/** What it takes to turn a roi's logits, which begin at `start`, into scores. */
interface Row {
  roi: number;
  start: number;
  max: number;
  sum: number;
  bestScore: number;
}

/** The (roi, class) pairs of one image that score above a threshold. */
export class Candidates {
  readonly #logits: ArrayLike<number>;
  readonly #classes: number;
  readonly #threshold: number;
  readonly #rows: Row[] = [];

  constructor(logits: ArrayLike<number>, classes: number, threshold: number) {
    this.#logits = logits;
    this.#classes = classes;
    this.#threshold = threshold;
  }

  /**
   * Adds a roi, whose logits begin at `start`. If any of them is NaN, none of its scores passes the
   * threshold.
   */
  add(roi: number, start: number): void {
    const end = start + this.#classes;
    const best = maxOf(this.#logits, start + 1, end);
    const max = Math.max(best, this.#logits[start]);
    // Most rois are so plainly background that no class could pass even if it were the only one.
    const bound = Math.exp(best - max);
    if (bound <= this.#threshold) return;
    const sum = sumOfExps(this.#logits, start, end, max);
    this.#rows.push({ roi, start, max, sum, bestScore: bound / sum });
  }

  /**
   * The pairs from the best score down; ties go to the earlier roi, then the lower class. They are
   * found one band of scores at a time, since suppression seldom needs more than the first few.
   */
  *bestFirst(): Generator<Candidate> {
    for (let ceiling = 1; ceiling > this.#threshold; ) {
      const floor = Math.max(this.#threshold, ceiling > NEGLIGIBLE ? ceiling * BAND_RATIO : 0);
      const band: Candidate[] = [];
      for (const row of this.#rows)
        if (row.bestScore > floor) this.#collect(row, floor, ceiling, band);
      yield* band.sort((a, b) => b.score - a.score);
      ceiling = floor;
    }
  }

  #collect({ roi, start, max, sum }: Row, floor: number, ceiling: number, band: Candidate[]): void {
    const logits = this.#logits;
    // Comparing logits first spares most classes their exponential.
    const least = max + Math.log(floor * sum) - ROUNDING;
    for (let classId = 1; classId < this.#classes; classId++) {
      if (logits[start + classId] < least) continue;
      const score = Math.exp(logits[start + classId] - max) / sum;
      if (score > floor && score <= ceiling) band.push({ roi, classId, score });
    }
  }
}
