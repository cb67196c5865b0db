import { fileURLToPath } from 'node:url';
import { SidelogError } from '@pkg/shared/errors';
import { callback, parseOptions } from '@pkg/shared/options';
import type * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { BoxDetector, type BoxDetectorOptions } from '../detection/box-detector.js';
import type { CocoAnnotations } from '../detection/evaluation/coco-json.js';
import type { Shaped } from '../detection/head-outputs.js';
import type * as Evaluation from '../detection/worker/evaluate.js';
import { FileThread, type Remote } from '../run-directory/file-thread.js';
import type { AnyContext, StepContext, TensorBatch } from '../runner/context.js';
import { type HookOptions, priorityOption } from '../runner/hook.js';
import { metricKey } from '../runner/val-sets.js';
import type { Outputs } from '../step/outputs.js';
import { gatherSets, type PerSet } from './per-set.js';
import { partsByName, readTensors } from './step-parts.js';

/** What a {@link CocoHook} evaluates. Each array is a tensor or `{ data, shape }`. */
export type CocoInput = Evaluation.EvaluationBatch<tf.Tensor | Shaped>;

/** The options of a {@link CocoHook}. */
export interface CocoOptions<Batch = TensorBatch, Out = Outputs> extends HookOptions {
  /** An annotation file or its contents. Batches then need `imageIds` instead of `groundTruth`. */
  annotations?: CocoAnnotations | string | URL;
  /** Whether class n is that file's nth category by id, as with `'coco80'`. By default it is the id. */
  contiguous?: boolean;
  /** How raw outputs become detections. */
  detector?: BoxDetectorOptions;
  /**
   * Finds what to evaluate. By default its parts are taken by name from the batch and the outputs.
   */
  select?: (context: StepContext<Batch, Out>) => CocoInput;
}

const JUDGING = new URL('../detection/worker/evaluate.js', import.meta.url);
const PARTS = [
  'imageInfo',
  'classLogits',
  'boxDeltas',
  'rois',
  'detections',
  'groundTruth',
  'imageIds',
];

const schema = v.strictObject({
  annotations: v.optional(
    v.custom<CocoAnnotations | string | URL>(
      (value) => typeof value === 'string' || Object(value) === value,
      'an annotation file, or its contents',
    ),
  ),
  contiguous: v.optional(v.boolean(), false),
  detector: v.optional(v.any(), {}),
  select: v.optional(callback()),
  // Its keys must be there for the hooks that monitor them.
  priority: priorityOption('HIGHEST'),
});

/**
 * Adds `mAP` and COCO's other figures to each validation's and evaluation's metrics. The training
 * thread only copies the arrays; a worker decodes, suppresses and evaluates the boxes.
 */
export class CocoHook<Batch = TensorBatch, Out = Outputs> {
  readonly priority: number;
  readonly #file: Evaluation.TruthFile | undefined;
  readonly #detector: BoxDetectorOptions;
  readonly #select: (context: StepContext<Batch, Out>) => CocoInput;
  #thread = new FileThread();
  #images: PerSet<Evaluation.EvaluationImage[]> = new Map();
  /** The batch that the worker has, while the next is computed. */
  #finding: Promise<void> | undefined;

  constructor(options: CocoOptions<Batch, Out> = {}) {
    const { annotations, contiguous, detector, priority } = parseOptions(
      'CocoHook',
      schema,
      options,
    );
    if (contiguous && !annotations)
      throw new SidelogError('ERR_INVALID_OPTION', 'CocoHook: contiguous goes with annotations');
    // Wrong options should fail now, not in the worker.
    new BoxDetector(detector);
    this.priority = priority;
    this.#detector = detector;
    this.#select = options.select ?? ((context) => partsByName(context, PARTS));
    const given = annotations instanceof URL ? fileURLToPath(annotations) : annotations;
    this.#file = given ? { annotations: given, contiguous } : undefined;
  }

  beforeValEpoch(): void {
    this.#images = new Map();
    this.#finding = undefined;
  }

  afterValIter(context: StepContext<Batch, Out>): Promise<void> | undefined {
    const input = this.#select(context);
    const needed = this.#file ? 'imageIds' : 'groundTruth';
    if (!input[needed]) {
      const message = `CocoHook needs ${needed} from the batch or the step; for another name, give it select`;
      throw new SidelogError('ERR_INVALID_STEP', message);
    }
    return context.afterRead(readTensors(input), async (batch, { valSet }) => {
      await this.#finding;
      const images = this.#images.get(valSet) ?? [];
      this.#images.set(valSet, images);
      this.#finding = this.#worker()
        .findBoxes(batch as Evaluation.EvaluationBatch<Shaped>, this.#detector)
        .then((found) => void images.push(...found));
      // A failure is thrown where this is next awaited.
      this.#finding.catch(() => {});
    });
  }

  async afterValEpoch(context: AnyContext): Promise<void> {
    await this.#finding;
    for (const [set, ranks] of gatherSets(context, this.#images)) {
      const figures =
        context.rank === 0 ? await this.#worker().evaluateImages(ranks.flat(), this.#file) : {};
      const [metrics] = context.gather(figures);
      for (const key in metrics) context.valMetrics[metricKey(set, key)] = metrics[key];
    }
    this.#images = new Map();
  }

  async afterRun(): Promise<void> {
    // After an error a batch may still be under way, and its own outcome no longer matters.
    await Promise.allSettled([this.#finding]);
    await this.#thread.close();
    this.#thread = new FileThread();
  }

  #worker(): Remote<typeof Evaluation> {
    return this.#thread.load(JUDGING);
  }
}
