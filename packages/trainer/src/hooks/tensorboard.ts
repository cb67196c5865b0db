import { messageOf, SidelogError } from '@pkg/shared/errors';
import type { SummaryWriter } from '@pkg/summary-writer';
import type { AnyContext } from '../runner/context.js';
import { isEvery } from '../runner/intervals.js';
import type { LogValues } from '../runner/log-buffer.js';
import { isSignal } from '../runner/signals.js';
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
    test: new Map<string, string | null>(),
  };
  #writer: SummaryWriter | undefined;
  #isSyncing = false;
  #hasWarnedOfGradients = false;

  constructor(options: TensorBoardOptions = {}) {
    const settings = tensorBoardSettings(options);
    const { interval, byEpoch, ignoreLast, priority, s3Dir, s3Options, logDir } = settings;
    super({ interval, byEpoch, ignoreLast, priority });
    this.#settings = settings;
    if ((s3Dir && !logDir) || (s3Options && !s3Dir)) {
      throw new SidelogError(
        'ERR_INVALID_OPTION',
        "TensorBoardHook: s3Dir goes with logDir, and s3Options with s3Dir; to mirror the work directory, set the Runner's s3Dir",
      );
    }
  }

  override async beforeRun(context: AnyContext): Promise<void> {
    super.beforeRun(context);
    const { logDir, s3Dir, s3Options, graph, hparams } = this.#settings;
    const { model } = context;
    const writer = logDir ? await context.openWriter({ logDir, s3Dir, s3Options }) : context.writer;
    this.#writer = writer;
    if (followsTraining(context)) return;
    if (graph && model) this.safely(() => writer?.graph(modelGraph(model)));
    if (hparams) this.safely(() => writer?.hparams(hparams));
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
    if (isEvery(iter, gradientsInterval)) await this.#logGradients(context);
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
      images.map(([key, image]) => [`${key}/${context.mode}`, image]),
    );
  }

  override async afterRun(context: AnyContext): Promise<void> {
    await super.afterRun(context);
    if (this.#settings.hparams && !isSignal(context.stopReason) && !followsTraining(context)) {
      this.safely(() => this.#writer?.outcome(context.error === undefined ? 'success' : 'failure'));
    }
  }

  protected log(values: LogValues, { mode, iter, currentLr }: AnyContext): void {
    if (mode === 'train' && !Number.isNaN(currentLr)) values.learning_rate ??= currentLr;
    for (const key in values) {
      const tag = this.#tagOf(key, mode);
      const value = values[key];
      if (tag === null) continue;
      // An error in one key must not lose the other keys' points.
      if (typeof value === 'number') this.safely(() => this.#writer?.scalar(tag, value, iter));
      else if (typeof value === 'string') this.safely(() => this.#writer?.text(tag, value, iter));
    }
  }

  #tagOf(key: string, mode: AnyContext['mode']): string | null {
    let tag = this.#tags[mode].get(key);
    if (tag === undefined) {
      const { include, skipKeys, tag: template } = this.#settings;
      const isWanted =
        !skipKeys.includes(key) && (include?.some((each) => key.search(each) === 0) ?? true);
      const name = mode !== 'train' && !template.includes('{mode}') ? `${mode}_${key}` : key;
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
        this.safely(() => this.#writer?.image(tag, host, iter)),
      );
  }

  async #logGradients(context: AnyContext): Promise<void> {
    if (context.gradients.size === 0 && !this.#hasWarnedOfGradients) {
      this.#hasWarnedOfGradients = true;
      context.logger.warn(
        'gradientsInterval has nothing to log: the step took no gradient of a weight of this run',
      );
    }
    await this.#logHistograms(context, 'gradients', [...context.gradients]);
  }

  async #logHistograms(context: AnyContext, group: string, tensors: Named[]): Promise<void> {
    for (const [name, tensor] of tensors) {
      await context.afterRead(toHost(tensor), ({ data }, { iter }) =>
        this.safely(() => this.#writer?.histogram(`${group}/${name}`, data, iter)),
      );
    }
  }

  /** Training does not wait for S3, and no second sync starts while a slow one is running. */
  #startSync(writer: SummaryWriter, { logger }: AnyContext): void {
    if (this.#isSyncing) return;
    this.#isSyncing = true;
    writer
      .sync()
      .catch((error) => logger.warn(`The logs are not in S3 yet: ${messageOf(error)}`))
      .finally(() => {
        this.#isSyncing = false;
      });
  }
}

/**
 * Whether this is an evaluation that adds to a training run's logs, which describe the run already.
 */
function followsTraining({ mode, startIter }: AnyContext): boolean {
  return mode === 'test' && startIter > 0;
}
