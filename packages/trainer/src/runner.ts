import { SidelogError } from '@pkg/shared/errors';
import type * as tf from '@tensorflow/tfjs';
import { knownClassesOf, rememberClasses } from './checkpoint/known-classes.js';
import { applyCorrections } from './corrections/apply.js';
import { classesOf, type DataSource, isSource, notData, unshuffled } from './data/source.js';
import { evaluationHooks, withDefaultHooks } from './default-hooks.js';
import { buildHook } from './hook-registry.js';
import { LoggerHook } from './hooks/logger-hook.js';
import type { HookContext, TensorBatch } from './runner/context.js';
import { evaluate } from './runner/evaluation.js';
import { executeRun } from './runner/execute-run.js';
import type { AnyHook, Hook, HookConfig } from './runner/hook.js';
import { HookList, isHook } from './runner/hook-list.js';
import { train } from './runner/loop.js';
import type { Ended } from './runner/open-run.js';
import {
  checkTraining,
  type GivenSettings,
  parseSettings,
  type RunData,
  type RunnerOptions,
  refuse,
  type ValData,
} from './runner/options.js';
import { applying, type Predicted, Prediction } from './runner/prediction.js';
import { toValSets } from './runner/val-sets.js';
import type { Outputs } from './step/outputs.js';

/** Trains and evaluates a model. All but the step itself, from logs to checkpoints, is done by hooks. */
export class Runner<Batch = TensorBatch, Out extends Outputs = Outputs> {
  readonly #settings: GivenSettings;
  readonly #given: AnyHook[];
  readonly #hooks: HookList;
  #hasRun = false;
  #isBusy = false;
  /** Where training ended, which is where evaluations are logged. */
  #ended: Ended | undefined;
  #classes: readonly string[] | undefined;

  constructor(options: RunnerOptions<Batch, Out>) {
    this.#settings = parseSettings(options);
    applyCorrections();
    this.#given = (options.hooks ?? []).map(toHook);
    this.#hooks = new HookList(withDefaultHooks(this.#given, options.resume === true));
  }

  /**
   * Runs to the end, and gives the context as it then stands. Whatever ends the run, the `afterRun`
   * hooks are called and the logs are flushed and mirrored; then the first error is thrown.
   *
   * SIGINT or SIGTERM ends the run after the step, with a checkpoint. The process then exits,
   * unless the program has a listener of its own for that signal.
   */
  async run(data: RunData<Batch>): Promise<HookContext<Batch, Out>> {
    const settings = checkTraining(this.#settings, data);
    const classes = classesOf(data.train);
    const job = {
      train: data.train,
      classes,
      valSets: toValSets(data.val, classes),
      hasFiles: true,
    };
    if (this.#hasRun) {
      throw new SidelogError(
        'ERR_ALREADY_RUN',
        'A Runner runs once; to go on, make another with resume: true',
      );
    }
    const context = await this.#alone(() => {
      this.#hasRun = true;
      this.#classes = classes;
      rememberClasses(settings.model, classes);
      return executeRun(settings, job, this.#hooks, async (loop) => {
        await train(loop);
        const { workDir, subRun, iter, epoch } = loop.context;
        this.#ended = { workDir, subRun, logDirs: loop.logs?.logDirs, iter, epoch };
      });
    });
    return context as HookContext<Batch, Out>;
  }

  /**
   * Gives the step's means over the data, with the metrics that hooks add. It changes no weight, and
   * may be called any number of times, before or after {@link run} or without it.
   */
  async evaluate(data: ValData<Batch>): Promise<Record<string, number>> {
    const { model, loss, valStep, workDir, s3Dir } = this.#settings;
    if (!loss && !valStep) throw refuse('evaluate needs loss or valStep');
    const [after, classes] = [this.#ended, knownClassesOf(model) ?? this.#classes];
    const valSets = toValSets(needed(data), classes);
    const hasFiles =
      Boolean(after ?? workDir ?? s3Dir) || this.#given.some((hook) => hook instanceof LoggerHook);
    const hooks = new HookList(evaluationHooks(this.#given));
    return this.#alone(() =>
      evaluate(this.#settings, { valSets, classes, hasFiles, after }, hooks),
    );
  }

  /** Gives the model's output for each batch's `x`, joined in the data's order. It is the caller's. */
  predict(data: DataSource<unknown>): Promise<tf.Tensor>;
  /** Gives what `step` returns for each batch, joined in the data's order. It is the caller's. */
  predict<Given = Batch, Result extends Predicted = tf.Tensor>(
    data: DataSource<Given>,
    step: (batch: Given) => Result,
  ): Promise<Result>;
  async predict(
    data: DataSource<unknown>,
    step = applying(this.#settings.model),
  ): Promise<Predicted> {
    const prediction = new Prediction(step);
    const valStep = (batch: unknown): Outputs => prediction.step(batch);
    if (!isSource(needed(data))) throw notData('The data of predict', data);
    const job = { valSets: toValSets(unshuffled(data), undefined), hasFiles: false };
    const settings = { ...this.#settings, loss: undefined, valStep };
    await this.#alone(() => evaluate(settings, job, new HookList([prediction])));
    return prediction.result();
  }

  /** Two jobs at once would share the weights and the hooks. */
  async #alone<Result>(job: () => Promise<Result>): Promise<Result> {
    if (this.#isBusy) {
      throw new SidelogError(
        'ERR_IN_USE',
        'A Runner does one thing at a time; await its last call',
      );
    }
    this.#isBusy = true;
    // The program may have loaded another backend since it made the runner.
    applyCorrections();
    try {
      return await job();
    } finally {
      this.#isBusy = false;
    }
  }
}

function needed<Data>(data: Data): Data {
  if (data === undefined || data === null) throw refuse(`expected data, got ${data}`);
  return data;
}

function toHook<Batch, Out>(entry: Hook<Batch, Out> | HookConfig): AnyHook {
  return 'type' in entry && !isHook(entry) ? buildHook(entry) : (entry as AnyHook);
}
