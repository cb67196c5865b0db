import { messageOf } from '@pkg/shared/errors';
import { PERFORMANCE } from '@pkg/shared/performance-keys';
import * as tf from '@tensorflow/tfjs';
import type { AnyContext } from '../runner/context.js';
import type { LogValues } from '../runner/log-buffer.js';
import { LoggerHook } from './logger-hook.js';
import { listValues, metricsIn, Pace, position } from './progress-text.js';

/** Prints progress and metrics, and keeps them in `<timestamp>.log` and `<timestamp>.jsonl`. */
export class TextLoggerHook extends LoggerHook {
  #pace = new Pace();

  override beforeRun(context: AnyContext): void {
    super.beforeRun(context);
    this.#pace = new Pace();
    const { modelName, weights, worldSize, seed, workDir } = context;
    const size = weights
      .reduce((sum, { variable }) => sum + variable.size, 0)
      .toLocaleString('en-US');
    const where = tf.getBackend() + (worldSize > 1 ? ` × ${worldSize} ranks` : '');
    const what = `${modelName} (${size} parameters) on ${where}`;
    context.logger.info(
      context.mode === 'test'
        ? `Evaluating ${what}`
        : `Training ${what}, seed ${seed}, in ${workDir}`,
    );
  }

  override afterTrainIter(context: AnyContext): Promise<void> | undefined {
    this.#pace.tick(context);
    return super.afterTrainIter(context);
  }

  override async afterRun(context: AnyContext): Promise<void> {
    await super.afterRun(context);
    const { logger, iter, error, stopReason } = context;
    logger.status('');
    if (error !== undefined) logger.info(`Failed after iteration ${iter}: ${messageOf(error)}`);
    else if (stopReason) logger.info(`Stopped after iteration ${iter}: ${stopReason}`);
  }

  protected log(values: LogValues, context: AnyContext): void {
    const { logger, mode, epoch, iter, currentLr } = context;
    const lr = Number.isNaN(currentLr) || mode === 'test' ? undefined : currentLr;
    logger.json({ mode, epoch: epoch + 1, iter, lr, ...values });
    if (mode === 'test') logger.info(`test   ${listValues(values)}`);
    else if (mode === 'val') logger.info(`val    ${position(context)}  ${listValues(values)}`);
    else {
      const { time, data_time, [PERFORMANCE.sampleRate]: rate } = values;
      const pace = { eta: this.#pace.eta(context), time, data_time, 'samples/s': rate };
      const all = { lr, ...pace, ...metricsIn(values) };
      logger.progress(`train  ${position(context)}  ${listValues(all)}`);
    }
  }
}
