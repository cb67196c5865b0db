import { codeOf, messageOf, SidelogError } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import { isFatal } from '../bucket/failures.js';

const SHOWN = 5;

/** The files that a pass over a tree failed on. One bad file does not keep the others back. */
export class Problems {
  readonly byPath: Map<string, unknown> = new Map();

  /** Runs the work on one path and notes its failure, unless all other work would fail alike. */
  async guard(path: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (isFatal(error)) throw error;
      this.byPath.set(path, error);
    }
  }

  /** Throws one error that lists all the failures that are not ignored, if there are any. */
  throwIfAny(isIgnored: (error: unknown, path: string) => boolean = () => false): void {
    const errors = [...this.byPath]
      .filter(([path, error]) => !isIgnored(error, path))
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, error]) => error);
    if (errors.length === 0) return;
    const code = codeOf(errors[0]);
    const lines = errors.slice(0, SHOWN).map((error) => printable(messageOf(error)));
    if (errors.length > SHOWN) lines.push(`and ${errors.length - SHOWN} more`);
    throw new SidelogError(
      code?.startsWith('ERR_') ? (code as `ERR_${string}`) : 'ERR_LOCAL_FILE',
      errors.length === 1 ? lines[0] : [`${errors.length} files failed:`, ...lines].join('\n  '),
    );
  }
}
