import { codeOf, messageOf } from '@pkg/shared/errors';
import { joinCluster } from '../distributed/join.js';
import { Deadline } from '../run-directory/deadline.js';
import { SILENT_LOGGER } from '../run-directory/logger.js';
import type { AnyContext } from './context.js';
import { Ending } from './ending.js';
import { createContext } from './facade.js';
import type { HookList } from './hook-list.js';
import type { Loop } from './iteration.js';
import { type Job, openRun } from './open-run.js';
import type { Settings } from './options.js';
import { watchSignals, yieldToSignal } from './signals.js';

/** Opens a run, does its work, and cleans up however it ends. It then throws the first error, if any. */
export async function executeRun(
  settings: Settings,
  job: Job,
  hooks: HookList,
  work: (loop: Loop) => Promise<void>,
): Promise<AnyContext> {
  const cluster = await joinCluster();
  const deadline = new Deadline(settings.s3Options?.deadlineMs);
  const ending = new Ending(cluster, () => deadline.start());
  let logger = SILENT_LOGGER;
  const stopWatching = watchSignals((signal) => {
    logger.info(`${signal}: stopping after this step. Send it again to exit at once.`);
    ending.stop(signal);
  });

  let context: AnyContext | undefined;
  const cleanups: (() => unknown)[] = [() => cluster.leave()];
  const defer = (cleanup: () => unknown): void => void cleanups.unshift(cleanup);
  const attempt = async (action: () => unknown): Promise<void> => {
    try {
      await action();
    } catch (error) {
      if (ending.fail(error) && ending.errors.length > 1)
        logger.warn(`A further error: ${messageOf(error)}`);
      cluster.fail(ending.errors[0]);
    }
  };

  await attempt(async () => {
    const onLogger = (opened: typeof logger): void => {
      logger = opened;
    };
    const run = await openRun({
      settings,
      job,
      hooks,
      cluster,
      ending,
      deadline,
      defer,
      onLogger,
    });
    context = createContext(run);
    const closeRequests = (): void => run.checkpointer.close();
    cleanups.unshift(closeRequests, () => run.background.close(), ...hooks.afterRunCalls(context));
    await work({ ...run, context });
  });
  for (const cleanup of cleanups) await attempt(cleanup);

  stopWatching();
  // A signal makes an evaluation throw, but only a program that handles the signal lives to see the
  // error.
  if (ending.errors.every((error) => codeOf(error) === 'ERR_STOPPED')) yieldToSignal(ending.reason);
  if (ending.errors.length > 0) throw ending.errors[0];
  return context as AnyContext;
}
