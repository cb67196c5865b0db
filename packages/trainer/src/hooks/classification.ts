import { SidelogError } from '@pkg/shared/errors';
import { callback, integer, parseOptions } from '@pkg/shared/options';
import type * as tf from '@tensorflow/tfjs';
import * as v from 'valibot';
import type { Shaped } from '../detection/head-outputs.js';
import { type ClassificationReport, reportOf } from '../metrics/class-report.js';
import {
  addAnswers,
  classCountOf,
  emptyTally,
  mergeTallies,
  type Tally,
} from '../metrics/class-tally.js';
import {
  alignedLines,
  classRows,
  confusionRows,
  heatMap,
  markdownTable,
  mistakeRows,
} from '../metrics/report-views.js';
import type { AnyContext, StepContext, TensorBatch } from '../runner/context.js';
import { type HookOptions, priorityOption } from '../runner/hook.js';
import { metricKey } from '../runner/val-sets.js';
import type { Outputs } from '../step/outputs.js';
import { safeLogging } from './log-safely.js';
import { gatherSets, type PerSet } from './per-set.js';
import { partsByName, readTensors } from './step-parts.js';

/** What a classifier gave for a batch, and the truth. */
export interface ClassifierOutputs<Part = tf.Tensor | Shaped> {
  /** [..., classes], or with two classes also one logit for the second. */
  logits?: Part;
  /** Instead of `logits`, in the same form. */
  probabilities?: Part;
  /** Class numbers, of which those below 0 are left out, or one-hot rows. */
  labels: Part;
}

/** The options of a {@link ClassificationHook}. */
export interface ClassificationOptions<Batch = TensorBatch, Out = Outputs> extends HookOptions {
  /** The names by class number. The default is the data's, or else the numbers. */
  classes?: readonly string[];
  /** Gives `top1` and the like. The default is 1, and with more than five classes also 5. */
  topK?: readonly number[];
  /** Whether to give `auc`, which keeps every score until the end. Default: with up to 100 classes. */
  auc?: boolean;
  /** Also gives keys such as `f1/cat`. Default false. */
  perClass?: boolean;
  /** Finds the arrays. By default they are taken by name, with `y` for `labels`. */
  select?: (context: StepContext<Batch, Out>) => ClassifierOutputs;
}

/** The most classes for which each of these is on by default. */
const MAX_CLASSES = { auc: 100, printed: 100, confusionTable: 40 };

const schema = v.strictObject({
  classes: v.optional(v.array(v.string())),
  topK: v.optional(v.array(integer(1))),
  auc: v.optional(v.boolean()),
  perClass: v.optional(v.boolean(), false),
  select: v.optional(callback()),
  // Its keys must be there for the hooks that monitor them.
  priority: priorityOption('HIGHEST'),
});

/**
 * Adds top-k accuracy, precision, recall, F1 and AUC over the whole set to each validation's and
 * evaluation's metrics. TensorBoard also gets each class's figures and the confusion matrix.
 */
export class ClassificationHook<Batch = TensorBatch, Out = Outputs> {
  readonly priority: number;
  readonly #options: ClassificationOptions<Batch, Out>;
  #tallies: PerSet<Tally> = new Map();
  #reports: PerSet<ClassificationReport> = new Map();

  constructor(options: ClassificationOptions<Batch, Out> = {}) {
    this.priority = parseOptions('ClassificationHook', schema, options).priority;
    this.#options = options;
  }

  /** The last pass's report. With several validation sets, name one. */
  report(valSet?: string): ClassificationReport | undefined {
    return this.#reports.get(valSet);
  }

  beforeValEpoch(): void {
    this.#tallies = new Map();
  }

  afterValIter(context: StepContext<Batch, Out>): Promise<void> | undefined {
    const { logits, probabilities, labels } = (this.#options.select ?? selectByName)(context);
    if (!(logits ?? probabilities) || !labels) {
      throw new SidelogError(
        'ERR_INVALID_STEP',
        'ClassificationHook needs logits or probabilities from the step, and labels or y from the step or the batch; for other names, give it select',
      );
    }
    const reading = readTensors({ scores: logits ?? probabilities, labels });
    return context.afterRead(reading, (read, { valSet }) => {
      const answers = { ...(read as Record<'scores' | 'labels', Shaped>), areLogits: !!logits };
      const classCount = classCountOf(answers);
      const nameCount = this.#options.classes?.length ?? 0;
      if (nameCount > classCount) {
        throw new SidelogError(
          'ERR_INVALID_OPTION',
          `ClassificationHook: the option classes has ${nameCount} names, but the scores have ${classCount} classes`,
        );
      }
      const keepsScores = this.#options.auc ?? classCount <= MAX_CLASSES.auc;
      const tally = this.#tallies.get(valSet) ?? emptyTally(classCount, keepsScores);
      this.#tallies.set(valSet, tally);
      addAnswers(tally, answers);
    });
  }

  afterValEpoch(context: AnyContext): void {
    const { classes = context.classes ?? [], topK, perClass } = this.#options;
    this.#reports = new Map();
    for (const [set, tallies] of gatherSets(context, this.#tallies)) {
      const tally = mergeTallies(tallies);
      const report = reportOf(tally, classes, topK ?? (tally.classCount > 5 ? [1, 5] : [1]));
      this.#reports.set(set, report);
      const metrics = { ...report.metrics, ...(perClass && classMetrics(report)) };
      for (const key in metrics) context.valMetrics[metricKey(set, key)] = metrics[key];
      show(context, set, report);
    }
    this.#tallies = new Map();
  }
}

function selectByName(context: StepContext<unknown, unknown>): ClassifierOutputs {
  const names = ['logits', 'probabilities', 'labels', 'y'];
  const { y, labels, ...scores } = partsByName<Record<string, tf.Tensor>>(context, names);
  return { ...scores, labels: labels ?? y };
}

function classMetrics({ classes }: ClassificationReport): Record<string, number> {
  return Object.fromEntries(
    classes.flatMap(({ name, support: _, ...shares }) =>
      Object.entries(shares).map(([key, value]) => [`${key}/${name}`, value]),
    ),
  );
}

function show(context: AnyContext, set: string | undefined, report: ClassificationReport): void {
  const { writer, logger, mode, iter } = context;
  const { classes, confusion } = report;
  if (mode === 'test' && classes.length <= MAX_CLASSES.printed) {
    const [[first, ...headings], ...rows] = classRows(report);
    for (const line of alignedLines([[metricKey(set, first), ...headings], ...rows]))
      logger.info(line);
  }
  if (!writer || !confusion) return;
  const tagOf = (name: string): string => `${metricKey(set, name)}/${mode}`;
  safeLogging('ClassificationHook', (line) => logger.warn(line))(() => {
    writer.text(tagOf('classes'), markdownTable(classRows(report)), iter);
    writer.image(tagOf('confusion_map'), heatMap(confusion), iter, {
      range: [0, 255],
      description:
        'A row for each true class and a column for each guess, in the order of the text `classes`.',
    });
    const rowsOf = classes.length <= MAX_CLASSES.confusionTable ? confusionRows : mistakeRows;
    writer.text(tagOf('confusion'), markdownTable(rowsOf(report)), iter);
  });
}
