import { SidelogError } from '@pkg/shared/errors';
import { applyCorrections } from './corrections/apply.js';
import { withDefaultHooks } from './default-hooks.js';
import { buildHook } from './hook-registry.js';
import type { HookContext, TensorBatch } from './runner/context.js';
import { executeRun } from './runner/execute-run.js';
import type { AnyHook, Hook, HookConfig } from './runner/hook.js';
import { HookList, isHook } from './runner/hook-list.js';
import {
  checkData,
  parseSettings,
  type RunData,
  type RunnerOptions,
  type Settings,
} from './runner/options.js';
import type { Outputs } from './step/outputs.js';

/** Trains a model. All that is not the step itself, from logs to checkpoints, is done by hooks. */
export class Runner<Batch = TensorBatch, Out extends Outputs = Outputs> {
  readonly #settings: Settings;
  readonly #hooks: HookList;
  #hasRun = false;

  constructor(options: RunnerOptions<Batch, Out>) {
    this.#settings = parseSettings(options);
    applyCorrections();
    const given = (options.hooks ?? []).map(toHook);
    this.#hooks = new HookList(withDefaultHooks(given, options.resume === true));
  }

  /**
   * Runs to the end, and gives the context as it then stands. Whatever ends the run, the `afterRun`
   * hooks are called and the logs are flushed and mirrored; then the first error is thrown.
   *
   * SIGINT or SIGTERM ends the run after the step, with a checkpoint. The process then exits,
   * unless the program has a listener of its own for that signal.
   */
  async run(data: RunData<Batch>): Promise<HookContext<Batch, Out>> {
    checkData(data, this.#settings);
    if (this.#hasRun) {
      throw new SidelogError(
        'ERR_ALREADY_RUN',
        'A Runner runs once; to go on, make another with resume: true',
      );
    }
    this.#hasRun = true;
    // The program may have loaded another backend since it made the runner.
    applyCorrections();
    return (await executeRun(this.#settings, data, this.#hooks)) as HookContext<Batch, Out>;
  }
}

function toHook<Batch, Out>(entry: Hook<Batch, Out> | HookConfig): AnyHook {
  return 'type' in entry && !isHook(entry) ? buildHook(entry) : (entry as AnyHook);
}
