import { SidelogError } from '@pkg/shared/errors';
import { parseOptions } from '@pkg/shared/options';
import { describe } from '@pkg/shared/text';
import * as v from 'valibot';
import type { AnyContext, StepContext } from './context.js';
import { type AnyHook, priorityOption, STAGES, type Stage } from './hook.js';

const schema = v.object({ priority: priorityOption('NORMAL') });

const TIMED_STAGES: Stage[] = ['beforeTrainIter', 'afterTrainIter', 'betweenIters'];

/** Whether an object has any method that the runner would call. */
export function isHook(value: object): value is AnyHook {
  return [...STAGES, 'saveState'].some((name) => typeof Reflect.get(value, name) === 'function');
}

/** A run's hooks, in the order in which they are called. */
export class HookList {
  /** The hooks that have state, by its key in a checkpoint. */
  readonly stateful: Map<string, AnyHook> = new Map();
  /** The seconds that each hook has taken in the stages of training iterations, by its name. */
  readonly seconds: Map<string, number> = new Map();
  readonly #byStage: Map<Stage, AnyHook[]>;
  readonly #names = new Map<AnyHook, string>();

  constructor(hooks: readonly AnyHook[]) {
    const sorted = hooks
      .map((hook) => ({ hook, priority: parseOptions(nameOf(hook), schema, hook).priority }))
      .sort((a, b) => a.priority - b.priority)
      .map(({ hook }) => hook);
    this.#byStage = new Map(STAGES.map((stage) => [stage, sorted.filter((hook) => hook[stage])]));
    for (const hook of hooks) {
      checkStages(hook);
      const isUnnamed = nameOf(hook) === 'hook';
      this.#names.set(hook, isUnnamed ? `hooks[${hooks.indexOf(hook)}]` : nameOf(hook));
      if (!hook.saveState) continue;
      let key = nameOf(hook);
      for (let count = 2; this.stateful.has(key); count++) key = `${nameOf(hook)} ${count}`;
      this.stateful.set(key, hook);
    }
  }

  /** Calls a stage's hooks one after another. */
  async call(stage: Stage, context: AnyContext): Promise<void> {
    const isTimed = TIMED_STAGES.includes(stage);
    let startMs = isTimed ? performance.now() : 0;
    for (const hook of this.#byStage.get(stage) ?? []) {
      const result = hook[stage]?.(context as StepContext<unknown>);
      // Most hooks are synchronous, and an `await` for each would cost more than they do.
      if (result !== undefined) await result;
      if (!isTimed) continue;
      const name = this.#names.get(hook) as string;
      const endMs = performance.now();
      this.seconds.set(name, (this.seconds.get(name) ?? 0) + (endMs - startMs) / 1000);
      startMs = endMs;
    }
  }

  /**
   * The `afterRun` calls as separate functions, so that one hook's failure does not skip the
   * others.
   */
  afterRunCalls(context: AnyContext): (() => unknown)[] {
    return (this.#byStage.get('afterRun') ?? []).map((hook) => () => hook.afterRun?.(context));
  }
}

function nameOf(hook: AnyHook): string {
  return hook.name ?? (hook.constructor === Object ? 'hook' : (hook.constructor?.name ?? 'hook'));
}

/** A misspelt stage would never be called, and nothing else would say so. */
function checkStages(hook: AnyHook): void {
  const members = hook as Record<string, unknown>;
  const names = [hook, Object.getPrototypeOf(hook) ?? {}].flatMap(Object.getOwnPropertyNames);
  const stray = names.find(
    (name) =>
      /^(before|after)_?(run|train|val|epoch|iter)/i.test(name) &&
      typeof members[name] === 'function' &&
      !STAGES.includes(name as Stage),
  );
  if (stray === undefined && isHook(hook)) return;
  const fault = stray ? `has the unknown stage ${describe(stray)}` : 'has no stage method';
  throw new SidelogError(
    'ERR_INVALID_OPTION',
    `The hook ${describe(hook)} ${fault}; the stages are ${STAGES.join(', ')}`,
  );
}
