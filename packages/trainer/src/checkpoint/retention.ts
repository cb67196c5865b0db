import { type Lineage, newestFirst } from './format.js';

/** How many of the newest checkpoints stay. Where hooks differ, the one that keeps most decides. */
export class Retention {
  /** What hooks have said for the whole of this run. */
  #declared: number | undefined;
  /** What hooks have said with a save. */
  #requested: number | undefined;
  /** The same before the resume. It holds until a hook says it again, which may be hours away. */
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

  /** What the next checkpoint passes on. */
  get inheritance(): Lineage['keepLast'] {
    const count = this.#requested ?? this.#inherited;
    return count === Number.POSITIVE_INFINITY ? 'all' : count;
  }

  /** Those of the checkpoints that stay, newest first. Nothing goes unless a hook has said so. */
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
