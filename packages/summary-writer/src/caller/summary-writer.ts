import { join } from 'node:path';
import { codeOf, SidelogError, toPlainError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import { type ArrayInput, type ScalarInput, toScalar } from '../input/arrays.js';
import { type AudioOptions, checkAudio } from '../input/audio.js';
import { type Step, toRecord, toStep } from '../input/checks.js';
import { checkEmbedding, type EmbeddingOptions } from '../input/embedding.js';
import { toGraph } from '../input/graph.js';
import { checkHistogram, type HistogramOptions } from '../input/histogram.js';
import { toHParams, toOutcome } from '../input/hparams.js';
import type { ImageInput } from '../input/images.js';
import { toLayout } from '../input/layout.js';
import { checkMesh, type MeshInput, type MeshOptions } from '../input/mesh.js';
import { type Checked, type LogOptions, readLogOptions, wallTimeOf } from '../input/options.js';
import {
  checkImage,
  checkImages,
  checkRender,
  checkVideo,
  type ImageOptions,
  type ImagesOptions,
  type Picture,
  type RenderOptions,
  type RenderTask,
  type VideoOptions,
} from '../input/pictures.js';
import { checkPrCurve, type PrCurveInput, type PrCurveOptions } from '../input/pr-curve.js';
import {
  type SummaryWriterOptions,
  type SyncOptions,
  toRelativePath,
  toRemovals,
  toSettings,
} from '../input/settings.js';
import { checkText, type TextInput } from '../input/text.js';
import type { ChartCategory, Contents, GraphNode, Job, JobKind } from '../protocol/jobs.js';
import type { Request } from '../protocol/messages.js';
import { FIXED_TAGS } from '../protocol/tags.js';
import { Channel } from './channel.js';

/**
 * Logs to a TensorBoard run. Each call checks its arguments, copies the data and returns; other
 * threads encode and write it. It reaches the disk by itself, also when the process exits.
 */
export class SummaryWriter implements AsyncDisposable {
  readonly #channel: Channel;
  readonly #children = new Map<string, SummaryWriter>();
  /** The children whose `purgeStep` has been written already. */
  readonly #purged = new Set<string>();
  #closing: Promise<void> | undefined;
  /** Removes this writer from its parent's children. */
  #onClosed: (() => void) | undefined;

  constructor(options: SummaryWriterOptions) {
    // `child()` passes a channel that is ready.
    this.#channel = options instanceof Channel ? options : new Channel(toSettings(options));
  }

  /** The run's directory, as an absolute path. */
  get logDir(): string {
    return this.#channel.settings.remote.directory;
  }

  /** Logs one point of a curve. TensorBoard stores it as a 32-bit float. */
  scalar(tag: string, value: ScalarInput, step: Step, options?: LogOptions): void {
    try {
      const outbox = this.#channel.begin();
      const checked = readLogOptions(options);
      const number = toScalar(value);
      const series = this.#channel.seriesOf(tag, checked.description);
      outbox.addScalar(series, number, toStep(step), wallTimeOf(checked));
      outbox.commit();
    } catch (error) {
      throw errorInCall('scalar', tag, error);
    }
  }

  /** Logs a point of each of several curves, by tag. If one is wrong, none is logged. */
  scalars(
    values: Readonly<Record<string, ScalarInput>> | ReadonlyMap<string, ScalarInput>,
    step: Step,
    options?: LogOptions,
  ): void {
    let culprit: unknown = values;
    try {
      const outbox = this.#channel.begin();
      const checked = readLogOptions(options);
      const at = toStep(step);
      const record = toRecord('the values', values);
      const tags = Object.keys(record);
      const numbers = Object.values(record) as number[];
      const series = tags.map((tag, i) => {
        culprit = tag;
        numbers[i] = toScalar(numbers[i]);
        return this.#channel.seriesOf(tag, checked.description);
      });
      const wallTime = wallTimeOf(checked);
      for (let i = 0; i < tags.length; i++) outbox.addScalar(series[i], numbers[i], at, wallTime);
      outbox.commit();
    } catch (error) {
      throw errorInCall('scalars', culprit, error);
    }
  }

  /** Logs Markdown. A list, or a list of equally long rows, is shown as a table. */
  text(tag: string, text: TextInput, step: Step, options?: LogOptions): void {
    this.#log('text', tag, step, () => checkText(text, options));
  }

  /** Logs an image, losslessly, with boxes on it if you give some. */
  image(tag: string, image: ImageInput, step: Step, options?: ImageOptions): void {
    this.#log('image', tag, step, () => checkImage(image, options));
  }

  /** Logs a batch of images, or a list of pictures of any sizes, as a grid or as a card each. */
  images(
    tag: string,
    images: ArrayInput | readonly Picture[],
    step: Step,
    options?: ImagesOptions,
  ): void {
    this.#log('image', tag, step, () => checkImages(images, options));
  }

  /** Logs equally sized frames, stacked or in a list, as a looping GIF. */
  video(
    tag: string,
    frames: ArrayInput | readonly ImageInput[],
    step: Step,
    options?: VideoOptions,
  ): void {
    this.#log('video', tag, step, () => checkVideo(frames, options));
  }

  /** Runs your own picture-making code in the pool, on a copy of the data, and logs its result. */
  render(tag: string, task: RenderTask, step: Step, options?: RenderOptions): void {
    this.#log('render', tag, step, () => checkRender(task, options));
  }

  /** Logs how values are distributed. NaN and infinities have no place on an axis and are left out. */
  histogram(tag: string, values: ArrayInput, step: Step, options?: HistogramOptions): void {
    this.#log('histogram', tag, step, () => checkHistogram(values, options));
  }

  /** Logs a sound: floats from −1 to 1 or integer PCM, in one channel or several. */
  audio(tag: string, samples: ArrayInput, step: Step, options?: AudioOptions): void {
    this.#log('audio', tag, step, () => checkAudio(samples, options));
  }

  /** Logs precision against recall. */
  prCurve(tag: string, input: PrCurveInput, step: Step, options?: PrCurveOptions): void {
    this.#log('prCurve', tag, step, () => checkPrCurve(input, options));
  }

  /** Logs a 3D mesh or point cloud. */
  mesh(tag: string, mesh: MeshInput, step: Step, options?: MeshOptions): void {
    this.#log('mesh', tag, step, () => checkMesh(mesh, options));
  }

  /** Logs vectors, shaped [count, dimensions], for the Projector. */
  embedding(tag: string, vectors: ArrayInput, step: Step, options?: EmbeddingOptions): void {
    this.#log('embedding', tag, step, () => checkEmbedding(vectors, options));
  }

  /** Logs the run's hyperparameters. The HParams dashboard takes its scalars as their metrics. */
  hparams(values: object): void {
    this.#logOnce('hparams', () => toHParams(values));
  }

  /** Tells the HParams dashboard how the run ended. */
  outcome(status: 'success' | 'failure'): void {
    this.#logOnce('outcome', () => toOutcome(status));
  }

  /** Logs the run's graph. */
  graph(nodes: readonly GraphNode[]): void {
    this.#logOnce('graph', () => toGraph(nodes));
  }

  /** Lays out the Custom Scalars dashboard. */
  layout(categories: readonly ChartCategory[]): void {
    this.#logOnce('layout', () => toLayout(categories));
  }

  /**
   * The writer of a sub-run, such as `'train'` or `'fold/1'`. It has this writer's options and
   * mirror, and is flushed and closed with it.
   */
  child(name: string): SummaryWriter {
    this.#channel.begin();
    const path = toRelativePath("a child's name", name);
    const earlier = this.#children.get(path);
    if (earlier && !earlier.#closing) return earlier;

    const { settings } = this.#channel;
    // A child that is opened again must not purge what it logged before.
    const purgeStep = this.#purged.has(path) ? undefined : settings.remote.purgeStep;
    if (purgeStep !== undefined) this.#purged.add(path);
    const remote = { ...settings.remote, directory: join(this.logDir, path), purgeStep };
    const child = new SummaryWriter(new Channel({ ...settings, remote }) as never);
    this.#children.set(path, child);
    child.#onClosed = () => {
      if (this.#children.get(path) === child) this.#children.delete(path);
    };
    return child;
  }

  /**
   * Resolves once everything logged so far is in the file. Rejects if any of it could not be
   * written.
   */
  flush(): Promise<void> {
    return this.#request({ action: 'flush' });
  }

  /** Flushes, and brings the mirror up to date now. */
  async sync(options: SyncOptions = {}): Promise<void> {
    return this.#request({ action: 'sync', remove: toRemovals(options) });
  }

  /**
   * Resolves once everything is in the file and in the mirror. Rejects if anything was ever lost.
   * Calling it again gives the same result.
   */
  close(): Promise<void> {
    return this.#request({ action: 'close' });
  }

  /** Closes the writer at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #request(request: Request): Promise<void> {
    if (this.#closing) return this.#closing;
    const family = this.#family();
    const open = family.filter((writer) => !writer.#closing);
    const channels = open.map((writer) => writer.#channel);
    // Wait for children that are already closing. Their errors go to whoever closed them.
    const others = Promise.allSettled(family.map((writer) => writer.#closing));
    const isClose = request.action === 'close';
    const done = Channel.request(channels, request).finally(async () => {
      await others;
      if (isClose) for (const writer of open) writer.#onClosed?.();
    });
    if (isClose) for (const writer of open) writer.#closing = done;
    return done;
  }

  #family(): SummaryWriter[] {
    return [this, ...[...this.#children.values()].flatMap((child) => child.#family())];
  }

  #logOnce<Kind extends keyof typeof FIXED_TAGS>(kind: Kind, read: () => Contents[Kind]): void {
    this.#log(kind, FIXED_TAGS[kind], 0, () => ({ content: read(), options: {} }));
  }

  #log<Kind extends JobKind>(
    kind: Kind,
    tag: string,
    step: Step,
    check: () => Checked<Contents[Kind]>,
  ): void {
    try {
      const outbox = this.#channel.begin();
      const { content, options } = check();
      const { description } = options;
      const job = {
        kind,
        content,
        tag,
        step: toStep(step),
        wallTime: wallTimeOf(options),
        description,
      };
      this.#channel.send(job as Job);
      outbox.commit();
    } catch (error) {
      throw errorInCall(kind, tag, error);
    }
  }
}

/** Adds the call's kind and tag to an error. */
function errorInCall(kind: string, tag: unknown, cause: unknown): SidelogError {
  const { code, message } = toPlainError(cause, 'ERR_INVALID_ARGUMENT');
  const call = kind in FIXED_TAGS ? kind : `${kind} ${describe(tag)}`;
  return new SidelogError(
    code,
    `${call}: ${message}`,
    code === codeOf(cause) ? undefined : { cause },
  );
}
