import { existsSync } from 'node:fs';
import { s3Mirror } from '@pkg/s3-sync';
import { SidelogError } from '@pkg/shared/errors';
import { integer, parseOptions } from '@pkg/shared/options';
import { readEvents, type SummaryWriter } from '@pkg/summary-writer';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { makeWorkDir, type S3Options } from '../run-directory/place.js';
import { RunDirectory, type Start } from '../run-directory/run-directory.js';
import { isEvery } from '../runner/intervals.js';
import { text } from '../runner/schemas.js';
import { safeLogging } from './log-safely.js';
import { modelGraph } from './model-graph.js';

/** The options of {@link tensorBoard}. */
export interface FitCallbackOptions {
  /** `'batch'` also logs each batch's metrics. Default `'epoch'`. */
  updateFreq?: 'batch' | 'epoch';
  /** The epochs between histograms of the weights. The default, 0, logs none. */
  histogramFreq?: number;
  /** An `s3://` prefix that mirrors the directory. */
  s3Dir?: string;
  /** How to reach `s3Dir`, and how often to sync. */
  s3Options?: S3Options;
}

type Logs = Record<string, number | tf.Scalar>;

const schema = v.strictObject({
  updateFreq: v.optional(v.picklist(['batch', 'epoch']), 'epoch'),
  histogramFreq: v.optional(integer(0), 0),
  s3Dir: v.optional(text),
  // `s3Mirror` checks these, without showing secrets.
  s3Options: v.optional(v.any()),
});

/**
 * A callback for `model.fit` and `fitDataset` that stands in for `tf.node.tensorBoard`, with the
 * same `train` and `val` runs and the same tags. It works on every backend.
 */
export function tensorBoard(logDir = './logs', options: FitCallbackOptions = {}): tf.Callback {
  const { updateFreq, histogramFreq, s3Dir, s3Options } = parseOptions(
    'tensorBoard',
    schema,
    options,
  );
  // A wrong URL or option should fail now, not in the first epoch.
  if (s3Dir) s3Mirror(s3Dir, s3Options);
  const warn = (line: string): void => process.emitWarning(line);
  const safely = safeLogging('tensorBoard', warn);
  const callback = new (class extends tf.Callback {})();
  let directory: RunDirectory | undefined;
  let writer: SummaryWriter;
  let subRun: string | undefined;
  let batches = 0;
  let epochs = 0;

  const log = async (logs: Logs, prefix: string, step: number): Promise<void> => {
    for (const [key, value] of Object.entries(logs)) {
      if (key === 'batch' || key === 'size') continue;
      const number = typeof value === 'number' ? value : (await value.data())[0];
      const run = key.startsWith('val_') ? 'val' : 'train';
      safely(() => writer.child(run).scalar(prefix + key.replace(/^val_/, ''), number, step));
    }
  };

  // After a plain object in a `callbacks` array, `fit` copies these functions and sets no model.
  // So they do not use `this`.
  return Object.assign(callback, {
    async onTrainBegin() {
      if (histogramFreq > 0 && !callback.model) {
        throw new SidelogError(
          'ERR_INVALID_OPTION',
          'tensorBoard: histogramFreq needs the model, which fit gives only if no plain object comes first in callbacks; wrap those in new tf.CustomCallback()',
        );
      }
    },
    // Only here can the callback always tell whether `initialEpoch` goes on with an earlier run.
    async onEpochBegin(epoch: number) {
      if (directory) return;
      directory = await RunDirectory.open(
        { workDir: makeWorkDir(logDir), s3Dir, s3Options },
        { warn },
      );
      const isFirstFit = subRun === undefined;
      const start: Start =
        isFirstFit && epoch === 0 ? { kind: 'new', resume: false } : { kind: 'continued', subRun };
      ({ writer, subRun } = await directory.startEvents(start));
      if (isFirstFit && epoch > 0 && updateFreq === 'batch') {
        await directory.history;
        batches = epoch * batchesInEpoch(callback.params);
        await safely(async () => {
          batches = (await batchesLoggedBy(epoch, writer.child('train').logDir)) ?? batches;
        });
      }
      if (callback.model) safely(() => writer.child('train').graph(modelGraph(callback.model)));
    },
    async onBatchEnd(_: number, logs: Logs = {}) {
      batches++;
      if (updateFreq === 'batch') await log(logs, 'batch_', batches);
    },
    async onEpochEnd(epoch: number, logs: Logs = {}) {
      // A second `fit` goes on where the first ended, unless its `initialEpoch` is later still.
      epochs = Math.max(epochs, epoch) + 1;
      await log(logs, 'epoch_', epochs);
      if (!isEvery(epochs, histogramFreq)) return;
      for (const weight of callback.model.weights) {
        const values = await weight.read().data();
        safely(() => writer.child('train').histogram(weight.originalName, values, epochs));
      }
    },
    async onTrainEnd() {
      const closing = directory?.close();
      directory = undefined;
      await closing;
    },
  });
}

/** The batches in each of this `fit`'s epochs, or 0 if it does not say. */
function batchesInEpoch({ steps, samples, batchSize }: tf.Callback['params'] = {}): number {
  return Number(steps) || Math.ceil(Number(samples) / Number(batchSize)) || 0;
}

/**
 * The number of batches at the end of an epoch, by the run's own log. Earlier epochs may have had
 * another batch size. If the log ends before that epoch, it gives the last batch in it.
 */
async function batchesLoggedBy(epoch: number, folder: string): Promise<number | undefined> {
  let last: number | undefined;
  let atEpoch: number | undefined;
  for await (const { tag, step } of existsSync(folder)
    ? readEvents(folder, { purged: true })
    : []) {
    if (tag.startsWith('batch_')) last = step;
    else if (tag.startsWith('epoch_') && step === epoch) atEpoch = last;
  }
  return atEpoch ?? last;
}
