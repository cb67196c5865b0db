import { resolve } from 'node:path';
import { s3Mirror } from '@pkg/s3-sync';
import { messageOf, SidelogError } from '@pkg/shared/errors';
import type { SummaryWriter } from '@pkg/summary-writer';
import type { AnyContext } from '../runner/context.js';
import { isEvery } from '../runner/hook.js';
import type { LogValues } from '../runner/log-buffer.js';
import { isSignal } from '../runner/signals.js';
import { openWriters } from '../runner/sub-run.js';
import type { Picture } from '../runner/visualization-buffer.js';
import { toHost } from '../step/tensors.js';
import { LoggerHook } from './logger-hook.js';
import { modelGraph } from './model-graph.js';
import {
  type TensorBoardOptions,
  type TensorBoardSettings,
  tensorBoardSettings,
} from './tensorboard-options.js';

type Named = [name: string, values: Picture];

/** Logs metrics, text, pictures, histograms, the model's graph and hyperparameters for TensorBoard. */
export class TensorBoardHook extends LoggerHook {
  readonly #settings: TensorBoardSettings;
  /** Each key's tag, or null if it is left out. */
  readonly #tags = {
    train: new Map<string, string | null>(),
    val: new Map<string, string | null>(),
  };
  #writer: SummaryWriter | undefined;
  /** The writer of `logDir`, which is this hook's to close. */
  #ownRoot: SummaryWriter | undefined;
  #sync: Promise<void> | undefined;

  constructor(options: TensorBoardOptions = {}) {
    const settings = tensorBoardSettings(options);
    const { interval, byEpoch, ignoreLast, priority, s3Dir, logDir } = settings;
    super({ interval, byEpoch, ignoreLast, priority });
    this.#settings = settings;
    if (s3Dir && !logDir) {
      throw new SidelogError(
        'ERR_INVALID_OPTION',
        "TensorBoardHook: s3Dir goes with logDir; to mirror the work directory, set the Runner's s3Dir",
      );
    }
  }

  override async beforeRun(context: AnyContext): Promise<void> {
    super.beforeRun(context);
    const { logDir, s3Dir, graph, hparams } = this.#settings;
    const { workDir, subRun, purgeStep } = context;
    this.#writer = context.writer;
    if (context.writer && logDir) {
      const mirror = s3Dir ? s3Mirror(s3Dir) : undefined;
      const options = { logDir: resolve(workDir, logDir), mirror, purgeStep };
      ({ root: this.#ownRoot, writer: this.#writer } = await openWriters(options, subRun));
    }
    if (graph && context.model) this.#writer?.graph(modelGraph(context.model));
    if (hparams) this.#writer?.hparams(hparams);
  }

  beforeTrainIter(context: AnyContext): void {
    if (this.#writer && isEvery(context.iter + 1, this.#settings.gradientsInterval))
      context.keepGradients();
  }

  override async afterTrainIter(context: AnyContext): Promise<void> {
    const writer = this.#writer;
    if (!writer) return;
    const { iter } = context;
    const { imageInterval, weightsInterval, gradientsInterval, s3Interval } = this.#settings;
    await super.afterTrainIter(context);
    if (context.visualizationBuffer.pictures.size > 0) await this.#logPictures(context);
    if (isEvery(iter, imageInterval)) await this.#logImages(context, [...context.logBuffer.images]);
    if (isEvery(iter, weightsInterval)) {
      const weights = context.weights.map(({ name, variable }): Named => [name, variable]);
      await this.#logHistograms(context, 'weights', weights);
    }
    if (isEvery(iter, gradientsInterval))
      await this.#logHistograms(context, 'gradients', [...context.gradients]);
    if (isEvery(iter, s3Interval)) this.#startSync(writer, context);
  }

  afterValIter(context: AnyContext): Promise<void> {
    return this.#logPictures(context);
  }

  override async afterTrainEpoch(context: AnyContext): Promise<void> {
    await super.afterTrainEpoch(context);
    await this.#logPictures(context);
  }

  override async afterValEpoch(context: AnyContext): Promise<void> {
    await super.afterValEpoch(context);
    await this.#logPictures(context);
    const images = [...context.logBuffer.images];
    await this.#logImages(
      context,
      images.map(([key, image]) => [`${key}/val`, image]),
    );
  }

  override async afterRun(context: AnyContext): Promise<void> {
    try {
      await super.afterRun(context);
      if (this.#settings.hparams && !isSignal(context.stopReason)) {
        this.#writer?.outcome(context.error === undefined ? 'success' : 'failure');
      }
    } finally {
      await this.#sync;
      await this.#ownRoot?.close();
    }
  }

  protected log(values: LogValues, { mode, iter, currentLr }: AnyContext): void {
    if (mode === 'train') values.learning_rate ??= currentLr;
    for (const key in values) {
      const tag = this.#tagOf(key, mode);
      const value = values[key];
      if (tag === null) continue;
      if (typeof value === 'number') this.#writer?.scalar(tag, value, iter);
      else if (typeof value === 'string') this.#writer?.text(tag, value, iter);
    }
  }

  #tagOf(key: string, mode: 'train' | 'val'): string | null {
    let tag = this.#tags[mode].get(key);
    if (tag === undefined) {
      const { include, skipKeys, tag: template } = this.#settings;
      const isWanted =
        !skipKeys.includes(key) && (include?.some((each) => key.search(each) === 0) ?? true);
      const name = mode === 'val' && !template.includes('{mode}') ? `val_${key}` : key;
      tag = isWanted
        ? template.replace(/\{key\}|\{mode\}/g, (field) => (field === '{key}' ? name : mode))
        : null;
      this.#tags[mode].set(key, tag);
    }
    return tag;
  }

  async #logPictures(context: AnyContext): Promise<void> {
    await this.#logImages(context, [...context.visualizationBuffer.pictures]);
    context.visualizationBuffer.clear();
  }

  async #logImages(context: AnyContext, images: Named[]): Promise<void> {
    if (!this.#writer) return;
    for (const [tag, image] of images)
      await context.afterRead(toHost(image), (host, { iter }) =>
        this.#writer?.image(tag, host, iter),
      );
  }

  async #logHistograms(context: AnyContext, group: string, tensors: Named[]): Promise<void> {
    for (const [name, tensor] of tensors) {
      await context.afterRead(toHost(tensor), ({ data }, { iter }) =>
        this.#writer?.histogram(`${group}/${name}`, data, iter),
      );
    }
  }

  /** Training does not wait for S3, and a slow sync is not joined by a second. */
  #startSync(writer: SummaryWriter, { logger }: AnyContext): void {
    this.#sync ??= writer
      .sync()
      .catch((error) => logger.warn(`The logs are not in S3 yet: ${messageOf(error)}`))
      .finally(() => {
        this.#sync = undefined;
      });
  }
}
