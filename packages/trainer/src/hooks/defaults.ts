import type { AnyHook } from '../runner/hook.js';
import { isSignal } from '../runner/signals.js';
import { CheckpointHook, DEFAULT_KEEP_LAST } from './checkpoint.js';
import { ProgressBarHook } from './progress-bar.js';
import { TextLoggerHook } from './text-logger.js';
import { TimerHook } from './timer.js';

/** A run that keeps no checkpoints must still not lose its training to a signal. */
const SAVE_ON_SIGNAL: AnyHook = {
  priority: 'LOWEST',
  afterTrain: ({ stopReason, saveCheckpoint }) =>
    isSignal(stopReason) ? saveCheckpoint({ keepLast: DEFAULT_KEEP_LAST }) : undefined,
};

/** Adds each of the hooks that every run has, unless the user gave one of its kind. */
export function withDefaultHooks(given: AnyHook[], resume: boolean): AnyHook[] {
  const usual = [TimerHook, TextLoggerHook, ProgressBarHook, ...(resume ? [CheckpointHook] : [])];
  const missing = usual.filter((Kind) => !given.some((hook) => hook instanceof Kind));
  return [...given, ...missing.map((Kind) => new Kind()), SAVE_ON_SIGNAL];
}
