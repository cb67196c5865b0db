import { messageOf, SidelogError } from '@pkg/shared/errors';
import { joinCluster } from '../distributed/join.js';
import { withDefaultHooks } from '../hooks/defaults.js';
import { buildHook, type HookConfig } from '../hooks/registry.js';
import type { Outputs } from '../step/outputs.js';
import type { HookContext, TensorBatch } from './context.js';
import type { AnyHook, Hook } from './hook.js';
import { HookList, isHook } from './hook-list.js';
import { train } from './loop.js';
import { openRun } from './open-run.js';
import {
  checkData,
  parseSettings,
  type RunData,
  type RunnerOptions,
  type Settings,
} from './options.js';
import { RunState } from './run-state.js';
import { watchSignals, yieldToSignal } from './signals.js';

/** Trains a model. All that is not the step itself, from logs to checkpoints, is done by hooks. */
export class Runner<Batch = TensorBatch, Out extends Outputs = Outputs> {
  readonly #settings: Settings;
  readonly #hooks: HookList;
  #hasRun = false;

  constructor(options: RunnerOptions<Batch, Out>) {
    this.#settings = parseSettings(options);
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
    const cluster = await joinCluster();
    const state = new RunState(this.#settings, data, cluster);
    const stopWatching = watchSignals((signal) => {
      state.logger.info(`${signal}: stopping after this step. Send it again to exit at once.`);
      state.stop(signal);
    });

    const errors: unknown[] = [];
    const attempt = async (work: () => unknown): Promise<void> => {
      try {
        await work();
      } catch (error) {
        if (errors.includes(error)) return;
        if (errors.push(error) > 1) state.logger.warn(`A further error: ${messageOf(error)}`);
        state.error = errors[0];
        cluster.fail(error);
      }
    };
    const chores: (() => unknown)[] = [() => cluster.leave()];
    await attempt(async () => {
      const defer = (chore: () => unknown): void => void chores.unshift(chore);
      const run = await openRun(this.#settings, data, state, this.#hooks, defer);
      chores.unshift(() => state.background.finish(), ...this.#hooks.farewells(state));
      await train(run);
    });
    for (const chore of chores) await attempt(chore);

    stopWatching();
    if (errors.length > 0) throw errors[0];
    yieldToSignal(state.stopReason);
    return state as HookContext<unknown, Outputs> as HookContext<Batch, Out>;
  }
}

function toHook<Batch, Out>(entry: Hook<Batch, Out> | HookConfig): AnyHook {
  return 'type' in entry && !isHook(entry) ? buildHook(entry) : (entry as AnyHook);
}
