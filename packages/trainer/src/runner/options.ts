import { SidelogError } from '@pkg/shared/errors';
import { callback, integer, parseOptions } from '@pkg/shared/options';
import * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import { type DataSource, isEndless } from '../data/source.js';
import { chooseWorkDir, type S3Options } from '../run-directory/place.js';
import type { Precision } from '../step/executor.js';
import { baseRateOf, learningRateOf } from '../step/optimizer.js';
import type { Outputs } from '../step/outputs.js';
import type { StepFunction } from '../step/step.js';
import { isPlainObject } from '../step/tensors.js';
import type { UpdateOptions } from '../step/update.js';
import { isTrainee, type Variables } from '../step/weights.js';
import type { TensorBatch } from './context.js';
import type { Hook, HookConfig } from './hook.js';
import { nonNegative, positive, text } from './schemas.js';

/** The data to validate on: one source, or several by name. */
export type ValData<Batch> = DataSource<Batch> | Readonly<Record<string, DataSource<Batch>>>;

/** The options of a {@link Runner}. */
export interface RunnerOptions<Batch = TensorBatch, Out = Outputs> extends UpdateOptions {
  /** The model to train. It need not be compiled. */
  model?: tf.LayersModel;
  /** Bare variables and further models to train and save, beside `model` or without one. */
  variables?: Variables;
  /** Only training needs one. */
  optimizer?: tf.Optimizer;
  /** Computes `loss`, which is minimised with the regularizers added. Other keys are logged. */
  loss?: StepFunction<Batch, Out & { loss: tf.Tensor }>;
  /** Instead of `loss`: does the whole update itself. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a function with no `return` must fit
  trainStep?: StepFunction<Batch, Out | void>;
  /** With `trainStep`, or alone for `evaluate`: computes the metrics of a validation batch. */
  valStep?: StepFunction<Batch, Outputs>;
  /** Updates once in this many iterations, with the mean of their gradients. */
  accumulate?: number;
  /** Ends the run after exactly this many iterations. */
  maxIters?: number;
  /** Ends the run after this many epochs, or at `maxIters` if that comes first. */
  maxEpochs?: number;
  /**
   * Ends an epoch after this many iterations. The data continues across epochs, which suits endless
   * data.
   */
  stepsPerEpoch?: number;
  /** The default is 1, unless `valEveryIters` is set. The run's end is always validated. */
  valEveryEpochs?: number;
  valEveryIters?: number;
  /** Also validates before the first step. The weights of that moment can be the run's best. */
  valAtStart?: boolean;
  /**
   * Stored in each checkpoint as JSON, such as a vocabulary. An `imageFolder`'s `classes` are
   * always stored.
   */
  metadata?: Readonly<Record<string, unknown>>;
  /** Holds events, text logs and `checkpoints/`. Default: `SM_OUTPUT_DATA_DIR`, else `runs/<timestamp>`. */
  workDir?: string;
  /** An `s3://` prefix that mirrors `workDir`. */
  s3Dir?: string;
  /** How to reach `s3Dir`, and how often to sync. */
  s3Options?: S3Options;
  /** Resumes from the newest whole checkpoint in `workDir` or `s3Dir`, if there is one. */
  resume?: boolean;
  /** Seeds shuffling and the steps' random draws. By default one is drawn, and logged. */
  seed?: number;
  /** Records what steps repeat, and reuses it. The default is on for XLA, and for native on the CPU. */
  compile?: boolean;
  /** `'bf16'` computes products and activations in bfloat16, on XLA. Weights stay float32. */
  precision?: Precision;
  /** Prints only warnings. The text logs are still written. */
  quiet?: boolean;
  /**
   * Hooks, or configs of registered ones. The default hooks are added unless you give your own of
   * that kind.
   */
  hooks?: readonly (Hook<NoInfer<Batch>, NoInfer<Out>> | HookConfig)[];
}

/** The data for training and for validation. */
export interface RunData<Batch = TensorBatch> {
  train: DataSource<Batch>;
  /** One source, or several by name. */
  val?: ValData<Batch>;
}

export type GivenSettings = RunnerOptions<unknown, Outputs>;
export type Settings = GivenSettings & { optimizer: tf.Optimizer };

const model = v.custom((value) => value instanceof tf.LayersModel, 'a tf.LayersModel');
const trainee = v.custom(isTrainee, 'a tf.Variable or a tf.LayersModel');
const count = v.optional(integer(1));

const hookSchema = v.custom<object>(
  (value) => typeof value === 'object' && value !== null,
  'a hook object or a { type } config',
);

const holder = (value: unknown): boolean =>
  value instanceof tf.Variable || value instanceof tf.layers.Layer;

const groupSchema = v.strictObject({
  match: v.custom(
    (value) => value instanceof RegExp || [value].flat().every(holder),
    'a regular expression, or layers and variables',
  ),
  learningRate: v.optional(nonNegative),
  weightDecay: v.optional(nonNegative),
});

export const optimizerSchema: v.GenericSchema<tf.Optimizer> = v.custom(
  (value) => Object(value) instanceof tf.Optimizer,
  'an optimizer such as tf.train.adam()',
);

/** JSON would silently corrupt any other value, such as a `Map`. */
function isJson(value: unknown): boolean {
  if (Array.isArray(value) || isPlainObject(value)) return Object.values(value).every(isJson);
  return value === null || Number.isFinite(value) || ['string', 'boolean'].includes(typeof value);
}

const schema = v.strictObject({
  model: v.optional(model),
  variables: v.optional(v.record(v.string(), trainee)),
  optimizer: v.optional(optimizerSchema),
  loss: v.optional(callback()),
  trainStep: v.optional(callback()),
  valStep: v.optional(callback()),
  clipNorm: v.optional(positive),
  clipValue: v.optional(positive),
  weightDecay: v.optional(nonNegative),
  noDecay: v.optional(v.instance(RegExp)),
  parameterGroups: v.optional(v.array(groupSchema)),
  accumulate: count,
  maxIters: count,
  maxEpochs: count,
  stepsPerEpoch: count,
  valEveryEpochs: count,
  valEveryIters: count,
  valAtStart: v.optional(v.boolean()),
  metadata: v.optional(
    v.custom(
      (value) => isPlainObject(value) && isJson(value),
      'an object of JSON values: text, finite numbers, booleans, null, arrays and plain objects',
    ),
  ),
  workDir: v.optional(v.pipe(text, v.regex(/^(?!s3:\/\/)/i, 'a local path (s3Dir takes a URL)'))),
  s3Dir: v.optional(text),
  // `s3Mirror` checks these, without showing secrets.
  s3Options: v.optional(v.any()),
  resume: v.optional(v.boolean()),
  seed: v.optional(integer(0)),
  compile: v.optional(v.boolean()),
  precision: v.optional(v.pipe(v.string(), v.toLowerCase(), v.picklist(['float32', 'bf16']))),
  quiet: v.optional(v.boolean()),
  hooks: v.optional(v.array(hookSchema)),
});

const dataSchema = v.strictObject({ train: v.nonNullish(v.any()), val: v.optional(v.any()) });

const NEED_LOSS = [
  'clipNorm',
  'clipValue',
  'weightDecay',
  'noDecay',
  'parameterGroups',
  'accumulate',
] as const;

export function refuse(fault: string): SidelogError {
  return new SidelogError('ERR_INVALID_OPTION', `Runner: ${fault}`);
}

export function parseSettings(options: unknown): GivenSettings {
  const { precision } = parseOptions('Runner', schema, options);
  const settings = { ...(options as GivenSettings), precision };
  const { loss, trainStep, optimizer, parameterGroups = [] } = settings;
  if (loss && trainStep) throw refuse('give either loss or trainStep');
  if (!settings.model && !settings.variables)
    throw refuse('give model or variables, to say what is trained');
  if (loss && settings.valStep) throw refuse('valStep goes with trainStep; loss also validates');
  const idle = NEED_LOSS.find((name) => trainStep && settings[name] !== undefined);
  if (idle) throw refuse(`${idle} needs a loss function, since trainStep does its own update`);
  if (optimizer && settings.weightDecay && Number.isNaN(learningRateOf(optimizer))) {
    throw refuse(
      'weightDecay is scaled by the learning rate, and the optimizer has no number in learningRate',
    );
  }
  if (optimizer && parameterGroups.length > 0 && !(baseRateOf(optimizer) > 0))
    throw refuse("parameterGroups follow the optimizer's learningRate, which must be above 0");
  return { ...settings, workDir: chooseWorkDir(settings) };
}

/** Checks what only training needs. */
export function checkTraining(settings: GivenSettings, data: RunData<unknown>): Settings {
  parseOptions('Runner.run', dataSchema, data);
  const { optimizer, loss, trainStep, maxIters } = settings;
  if (!optimizer) throw refuse('the option optimizer is required for training');
  if (!loss && !trainStep) throw refuse('give either loss or trainStep');
  if (!maxIters && !settings.maxEpochs) throw refuse('give maxIters or maxEpochs');
  if (data.val && trainStep && !settings.valStep)
    throw refuse('validation with trainStep needs valStep');
  if (settings.valAtStart && !data.val) throw refuse('valAtStart needs validation data');
  if (isEndless(data.train) && !settings.stepsPerEpoch && !maxIters) {
    throw refuse('the training data is endless, so maxEpochs needs stepsPerEpoch');
  }
  return { ...settings, optimizer };
}
