import { CheckpointHook } from './hooks/checkpoint.js';
import { ProgressBarHook } from './hooks/progress-bar.js';
import { TextLoggerHook } from './hooks/text-logger.js';
import { TimerHook } from './hooks/timer.js';
import type { AnyHook } from './runner/hook.js';

/** Adds each of the hooks that every run has, unless the user gave one of its kind. */
export function withDefaultHooks(given: AnyHook[], resume: boolean): AnyHook[] {
  const usual = [TimerHook, TextLoggerHook, ProgressBarHook, ...(resume ? [CheckpointHook] : [])];
  const missing = usual.filter((Kind) => !given.some((hook) => hook instanceof Kind));
  return [...given, ...missing.map((Kind) => new Kind())];
}
