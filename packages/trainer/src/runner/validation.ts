import { Feed } from '../data/feed.js';
import type { Validation } from './activity.js';
import { afterStep, call, type Loop, noData, requestFor } from './iteration.js';
import { MetricBuffer, meansOf } from './log-buffer.js';
import { mergeTotals } from './rank-means.js';
import { labelOf, metricKey, type ValSet } from './val-sets.js';

/** Validates on every set. Says whether it finished, which a signal or an error may prevent. */
export async function validate(loop: Loop): Promise<boolean> {
  const { cluster, activity, ending } = loop;
  if (cluster.any(ending.isUrgent)) return false;

  const validation: Validation = { innerIter: 0, buffer: new MetricBuffer() };
  const window = validation.buffer.window();
  activity.validation = validation;
  // Hooks may run the model too, and must not change the layer states that training continues from.
  const restoreLayerStates = loop.layerStates.setAside();
  try {
    await call(loop, 'beforeValEpoch');
    const metrics: Record<string, number> = {};
    for (const [index, set] of loop.valSets.entries()) {
      // Each set starts from zeros, as the first does.
      const restore = index > 0 ? loop.layerStates.setAside() : undefined;
      if (!(await validateSet(loop, validation, set).finally(restore))) return false;
      await validation.buffer.settle();
      await validation.buffer.endIter();
      for (const [key, mean] of Object.entries(meansOf(mergeTotals(cluster, window.totals))))
        if (typeof mean === 'number') metrics[metricKey(set.name, key)] = mean;
      window.totals = {};
    }
    activity.valMetrics = metrics;
    await call(loop, 'afterValEpoch');
    return true;
  } catch (error) {
    // The other ranks may be waiting in one of these hooks, so they cannot all go on to a save.
    if (cluster.worldSize > 1) throw error;
    ending.fail(error);
    return false;
  } finally {
    validation.buffer.dispose();
    activity.validation = undefined;
    restoreLayerStates();
  }
}

async function validateSet(loop: Loop, validation: Validation, set: ValSet): Promise<boolean> {
  const { cluster, progress, activity, ending, seed } = loop;
  const { rank, worldSize } = cluster;
  const feed = new Feed(set.source, { seed, rank, worldSize }, { pass: progress.epoch, offset: 0 });
  const { onStop } = ending;
  ending.onStop = () => ending.isUrgent && feed.interrupt();
  const earlierIters = validation.innerIter;
  validation.set = set.name;
  try {
    await validateBatches(loop, validation, feed).catch((error) => ending.fail(error));
    await loop.background.finish();
    if (cluster.any(ending.isUrgent)) return false;
    if (cluster.any(validation.innerIter > earlierIters)) return true;
    ending.fail(noData(labelOf(set)));
    return false;
  } finally {
    validation.set = undefined;
    activity.endIter();
    feed.close();
    ending.onStop = onStop;
  }
}

async function validateBatches(loop: Loop, validation: Validation, feed: Feed): Promise<void> {
  const { activity, ending } = loop;
  while (!ending.isUrgent) {
    const next = await feed.peek();
    if (!next) return;
    const { batch, size } = feed.take(next);
    if (size === 0) continue;
    activity.batch = batch;
    activity.batchSize = size;
    await call(loop, 'beforeValIter');
    activity.outputs = loop.step.validate(requestFor(loop, size));
    validation.buffer.adopt(activity.outputs, size);
    validation.innerIter++;
    await loop.executor.waitForRoom();
    await afterStep(loop, 'afterValIter', feed);
  }
}
