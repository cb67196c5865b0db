import { messageOf } from '@pkg/shared/errors';

/**
 * An error can recur on every step, so each is reported once, and no more than this many in all.
 */
const MAX_WARNINGS = 20;

/** Runs logging work, and turns its failure into a warning, since it must never end training. */
export type LogSafely = (work: () => unknown) => Promise<void> | undefined;

export function safeLogging(owner: string, warn: (line: string) => void): LogSafely {
  const told = new Set<string>();
  const report = (error: unknown): void => {
    const message = messageOf(error);
    if (told.has(message) || told.size === MAX_WARNINGS) return;
    told.add(message);
    warn(`${owner} could not log something, and training goes on: ${message}`);
  };
  return (work) => {
    try {
      const result = work();
      return result instanceof Promise ? result.then(() => {}, report) : undefined;
    } catch (error) {
      report(error);
      return undefined;
    }
  };
}
