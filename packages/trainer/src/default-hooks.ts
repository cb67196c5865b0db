import { CheckpointHook } from './hooks/checkpoint.js';
import { ProgressBarHook } from './hooks/progress-bar.js';
import { ResourceHook } from './hooks/resources.js';
import { TextLoggerHook } from './hooks/text-logger.js';
import { TimerHook } from './hooks/timer.js';
import { type AnyHook, VAL_STAGES } from './runner/hook.js';

const USUAL = [TimerHook, ResourceHook, TextLoggerHook, ProgressBarHook];

/** Adds each of the hooks that every run has, unless the user gave one of its kind. */
export function withDefaultHooks(given: AnyHook[], resume: boolean): AnyHook[] {
  const usual = [...USUAL, ...(resume ? [CheckpointHook] : [])];
  const missing = usual.filter((Kind) => !given.some((hook) => hook instanceof Kind));
  return [...given, ...missing.map((Kind) => new Kind())];
}

/** The hooks that take part in an evaluation: those with a validation stage that do not steer training. */
export function evaluationHooks(given: AnyHook[]): AnyHook[] {
  return withDefaultHooks(given, false).filter(
    (hook) => !hook.trainingOnly && VAL_STAGES.some((stage) => hook[stage]),
  );
}
