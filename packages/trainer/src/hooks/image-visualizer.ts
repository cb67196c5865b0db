import { callback, integer, parseOptions } from '@pkg/shared/options';
import type * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { channelDeviations, channelMeans } from '../data/channels.js';
import { BoxDetector, type BoxDetectorOptions } from '../detection/box-detector.js';
import { COCO_80_CLASSES, COCO_91_CLASSES } from '../detection/coco.js';
import type { Shaped } from '../detection/head-outputs.js';
import { type SceneBatch, type SceneStyle, toScenes } from '../detection/scene.js';
import type { StepContext, TensorBatch } from '../runner/context.js';
import { type HookOptions, priorityOption } from '../runner/hook.js';
import { isEvery } from '../runner/intervals.js';
import { fraction, text } from '../runner/schemas.js';
import type { Outputs } from '../step/outputs.js';
import { type LogSafely, safeLogging } from './log-safely.js';
import { partsByName, readTensors } from './step-parts.js';

/** What the visualizer draws. Each array is a tensor or `{ data, shape }`. */
export type VisualizerInput = SceneBatch<tf.Tensor | Shaped>;

/** The options of an {@link ImageVisualizerHook}. */
export interface ImageVisualizerOptions<Batch = TensorBatch, Out = Outputs> extends HookOptions {
  /** Iterations between pictures. The default is 250. */
  interval?: number;
  /** Only detections that score above this are drawn. The default is 0.75. */
  scoreThreshold?: number;
  /** Names by class id, or one of COCO's two numberings. By default captions show the id. */
  classNames?: Readonly<Record<number, string>> | 'coco80' | 'coco91';
  /** How raw outputs become detections. */
  detector?: BoxDetectorOptions;
  /** What was subtracted from each channel of float images. The default is ImageNet's. */
  mean?: number | readonly number[];
  /** What each channel was then divided by. The default is ImageNet's. */
  std?: number | readonly number[];
  /** Draws only a batch's first images. By default all are drawn. */
  maxImages?: number;
  /** Pictures are tagged `<tag>_<index in the batch>`. The default is `image`. */
  tag?: string;
  /** Finds what to draw. By default its parts are taken by name from the batch and the outputs. */
  select?: (context: StepContext<Batch, Out>) => VisualizerInput | Promise<VisualizerInput>;
}

const RENDERER = new URL('../detection/worker/draw-scene.js', import.meta.url);
const COCO = { coco80: COCO_80_CLASSES, coco91: COCO_91_CLASSES };
const PARTS = [
  'images',
  'imageInfo',
  'classLogits',
  'boxDeltas',
  'rois',
  'detections',
  'groundTruth',
];

const schema = v.strictObject({
  interval: v.optional(integer(1), 250),
  scoreThreshold: v.optional(fraction, 0.75),
  classNames: v.optional(
    v.union(
      [
        v.array(v.string()),
        v.record(v.string(), v.string()),
        v.pipe(v.string(), v.toLowerCase(), v.picklist(['coco80', 'coco91'])),
      ],
      "names by class id, 'coco80' or 'coco91'",
    ),
    [],
  ),
  detector: v.optional(v.any(), {}),
  mean: v.optional(channelMeans, [0.485, 0.456, 0.406]),
  std: v.optional(channelDeviations, [0.229, 0.224, 0.225]),
  maxImages: v.optional(integer(1)),
  tag: v.optional(text, 'image'),
  select: v.optional(callback()),
  priority: priorityOption('VERY_LOW'),
});

/**
 * Logs a step's images with their detections. The training thread only copies the arrays; decoding,
 * suppression and drawing happen in the writer's pool.
 */
export class ImageVisualizerHook<Batch = TensorBatch, Out = Outputs> {
  readonly priority: number;
  readonly #interval: number;
  readonly #maxImages: number | undefined;
  readonly #tag: string;
  readonly #style: SceneStyle;
  readonly #select: NonNullable<ImageVisualizerOptions<Batch, Out>['select']>;
  /**
   * Set after the first successful drawing. A failure before that is a mistake in the program, and
   * ends the run.
   */
  #safely: LogSafely | undefined;

  constructor(options: ImageVisualizerOptions<Batch, Out> = {}) {
    const { interval, maxImages, tag, priority, classNames, detector, scoreThreshold, mean, std } =
      parseOptions('ImageVisualizerHook', schema, options);
    // Wrong options should fail now, not in the pool.
    new BoxDetector(detector);
    this.priority = priority;
    this.#interval = interval;
    this.#maxImages = maxImages;
    this.#tag = tag;
    this.#select = options.select ?? ((context) => partsByName(context, PARTS));
    this.#style = {
      detector: { scoreThreshold, ...detector },
      classNames: typeof classNames === 'string' ? COCO[classNames] : classNames,
      scoreThreshold,
      mean,
      std,
    };
  }

  beforeRun(): void {
    this.#safely = undefined;
  }

  afterTrainIter(context: StepContext<Batch, Out>): Promise<void> | undefined {
    return context.writer && isEvery(context.iter, this.#interval)
      ? this.#draw(context)
      : undefined;
  }

  async #draw(context: StepContext<Batch, Out>): Promise<void> {
    const reading = readTensors(await this.#select(context)) as Promise<SceneBatch<Shaped>>;
    await context.afterRead(reading, (batch, { writer, iter, logger }) => {
      const render = (): void => {
        const scenes = toScenes(batch, this.#style).slice(0, this.#maxImages);
        for (const [i, data] of scenes.entries())
          writer?.render(`${this.#tag}_${i}`, { module: RENDERER, data }, iter);
      };
      if (this.#safely) this.#safely(render);
      else render();
      this.#safely ??= safeLogging('ImageVisualizerHook', (line) => logger.warn(line));
    });
  }
}
