import { resolve } from 'node:path';
import { s3Mirror } from '@pkg/s3-sync';
import { SidelogError } from '@pkg/shared/errors';
import { integer, parseOptions } from '@pkg/shared/options';
import type { SummaryWriter } from '@pkg/summary-writer';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { isEvery } from '../runner/hook.js';
import { text } from '../runner/schemas.js';
import { claimSubRun, newestSubRun, openWriters } from '../runner/sub-run.js';
import { modelGraph } from './model-graph.js';

/** The options of {@link tensorBoard}. */
export interface FitCallbackOptions {
  /** `'batch'` also logs each batch's metrics. Default `'epoch'`. */
  updateFreq?: 'batch' | 'epoch';
  /** The epochs between histograms of the weights. The default, 0, logs none. */
  histogramFreq?: number;
  /** An `s3://` prefix that mirrors the directory. */
  s3Dir?: string;
}

type Logs = Record<string, number | tf.Scalar>;

const schema = v.strictObject({
  updateFreq: v.optional(v.picklist(['batch', 'epoch']), 'epoch'),
  histogramFreq: v.optional(integer(0), 0),
  s3Dir: v.optional(text),
});

/**
 * A callback for `model.fit` and `fitDataset` that stands in for `tf.node.tensorBoard`, with the
 * same `train` and `val` runs and the same tags. It works on every backend.
 */
export function tensorBoard(logDir = './logs', options: FitCallbackOptions = {}): tf.Callback {
  const { updateFreq, histogramFreq, s3Dir } = parseOptions('tensorBoard', schema, options);
  const mirror = s3Dir ? s3Mirror(s3Dir) : undefined;
  const callback = new (class extends tf.Callback {})();
  let root: SummaryWriter | undefined;
  let writer: SummaryWriter;
  let subRun: string | undefined;
  let batches = 0;
  let epochs = 0;

  const log = async (logs: Logs, prefix: string, step: number): Promise<void> => {
    for (const [key, value] of Object.entries(logs)) {
      if (key === 'batch' || key === 'size') continue;
      const number = typeof value === 'number' ? value : (await value.data())[0];
      writer
        .child(key.startsWith('val_') ? 'val' : 'train')
        .scalar(prefix + key.replace(/^val_/, ''), number, step);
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
      if (root) return;
      const workDir = resolve(logDir);
      subRun ??= epoch > 0 ? newestSubRun(workDir) : claimSubRun({ workDir }, [], false).subRun;
      ({ root, writer } = await openWriters({ logDir, mirror }, subRun));
      if (callback.model) writer.child('train').graph(modelGraph(callback.model));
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
        writer.child('train').histogram(weight.originalName, await weight.read().data(), epochs);
      }
    },
    async onTrainEnd() {
      const closing = root?.close();
      root = undefined;
      await closing;
    },
  });
}
