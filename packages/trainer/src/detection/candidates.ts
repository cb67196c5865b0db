const TABLE_STEPS = 64;
const TABLE_END = 32;
const TABLE = Float64Array.from({ length: TABLE_END * TABLE_STEPS }, (_, i) =>
  Math.exp(-i / TABLE_STEPS),
);

/** e⁻ˣ for x ≥ 0, closer than float32 can tell, in a fraction of the time of `Math.exp`. */
function expOfMinus(x: number): number {
  if (!(x < TABLE_END)) return Math.exp(-x);
  const index = (x * TABLE_STEPS) | 0;
  const rest = index * (1 / TABLE_STEPS) - x;
  return TABLE[index] * (1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6))));
}

/** The (roi, class) pairs of one image that score above a threshold. */
export class Candidates {
  readonly #classes: number;
  readonly #threshold: number;
  /** Each pair as `roi * classes + classId`, rising. */
  readonly #pairs: number[] = [];
  readonly #scores: number[] = [];
  readonly #exps: Float64Array;

  constructor(classes: number, threshold: number) {
    this.#classes = classes;
    this.#threshold = threshold;
    this.#exps = new Float64Array(classes);
  }

  /** Scores a roi by the softmax of its logits, which begin at `start`. NaN scores pass nothing. */
  add(roi: number, logits: ArrayLike<number>, start: number): void {
    const classes = this.#classes;
    let best = Number.NEGATIVE_INFINITY;
    for (let c = 1; c < classes; c++) if (logits[start + c] > best) best = logits[start + c];
    const max = Math.max(best, logits[start]);
    // Most rois are so plainly background that no class could pass even if it were the only one.
    if (Math.exp(best - max) <= this.#threshold) return;

    const exps = this.#exps;
    let sum = 0;
    for (let c = 0; c < classes; c++) {
      const exp = expOfMinus(max - logits[start + c]);
      exps[c] = exp;
      sum += exp;
    }
    const least = this.#threshold * sum;
    for (let c = 1; c < classes; c++) {
      if (exps[c] > least) {
        this.#pairs.push(roi * classes + c);
        this.#scores.push(exps[c] / sum);
      }
    }
  }

  /**
   * The pairs from the best score down; ties go to the earlier roi, then the lower class. They are
   * sorted one band of scores at a time, since suppression seldom needs more than the first few.
   */
  *bestFirst(): Generator<{ roi: number; classId: number; score: number }> {
    const scores = this.#scores;
    for (let ceiling = 1, left = scores.length; left > 0; ) {
      const floor = ceiling > 1e-6 ? ceiling / 2 : 0;
      const band: number[] = [];
      for (let i = 0; i < scores.length; i++)
        if (scores[i] > floor && scores[i] <= ceiling) band.push(i);
      for (const i of band.sort((a, b) => scores[b] - scores[a])) {
        const pair = this.#pairs[i];
        yield {
          roi: Math.floor(pair / this.#classes),
          classId: pair % this.#classes,
          score: scores[i],
        };
      }
      left -= band.length;
      ceiling = floor;
    }
  }
}
