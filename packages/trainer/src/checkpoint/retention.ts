import { type Lineage, newestFirst } from './format.js';

/** How many of the newest checkpoints stay. Where hooks differ, the one that keeps most decides. */
export class Retention {
  /** The `keepLast` that hooks have declared for the whole of this run. */
  #declared: number | undefined;
  /** The `keepLast` that hooks have given with a save. */
  #requested: number | undefined;
  /**
   * The value of `#requested` before the resume. It applies until a hook gives one again, which may
   * take hours.
   */
  readonly #inherited: number | undefined;

  constructor(inherited?: Lineage['keepLast']) {
    this.#inherited = inherited === 'all' ? Number.POSITIVE_INFINITY : inherited;
  }

  /** Whether any hook has said what to keep. */
  get isSet(): boolean {
    return this.#counts().length > 0;
  }

  declare(keepLast: number): void {
    this.#declared = Math.max(this.#declared ?? 0, keepLast);
  }

  request(keepLast: number): void {
    this.#requested = Math.max(this.#requested ?? 0, keepLast);
  }

  /** The `keepLast` to store in the next checkpoint's manifest. */
  get keepLastToStore(): Lineage['keepLast'] {
    const count = this.#requested ?? this.#inherited;
    return count === Number.POSITIVE_INFINITY ? 'all' : count;
  }

  /** The checkpoints to keep, newest first. All are kept unless a hook has set a limit. */
  keep(names: Iterable<string>, ...spared: (string | undefined)[]): string[] {
    const count = this.isSet ? Math.max(...this.#counts()) : Number.POSITIVE_INFINITY;
    return newestFirst(names).filter((name, index) => index < count || spared.includes(name));
  }

  #counts(): number[] {
    return [this.#declared, this.#requested ?? this.#inherited].filter(
      (count) => count !== undefined,
    );
  }
}
