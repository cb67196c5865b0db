import { SidelogError } from '@pkg/shared/errors';
import { describe } from '@pkg/shared/text';
import { CheckpointHook } from './hooks/checkpoint.js';
import { ClassificationHook } from './hooks/classification.js';
import { CocoHook } from './hooks/coco.js';
import { EarlyStoppingHook } from './hooks/early-stopping.js';
import { EmaHook } from './hooks/ema.js';
import { ImageVisualizerHook } from './hooks/image-visualizer.js';
import { CosineLrHook, LrHook, PlateauLrHook, StepLrHook } from './hooks/learning-rate.js';
import { ProgressBarHook } from './hooks/progress-bar.js';
import { ResourceHook } from './hooks/resources.js';
import { TensorBoardHook } from './hooks/tensorboard.js';
import { TextLoggerHook } from './hooks/text-logger.js';
import { TimerHook } from './hooks/timer.js';
import type { AnyHook, HookConfig } from './runner/hook.js';

/** A class of hook whose constructor takes one options object. */
export type HookClass = new (options: never) => object;

const registry = new Map<string, HookClass>(
  Object.entries({
    CheckpointHook,
    ClassificationHook,
    CocoHook,
    CosineLrHook,
    EarlyStoppingHook,
    EmaHook,
    ImageVisualizerHook,
    LrHook,
    PlateauLrHook,
    ProgressBarHook,
    ResourceHook,
    StepLrHook,
    TensorBoardHook,
    TextLoggerHook,
    TimerHook,
  }),
);

/** The class of a type, in any letter case. */
function find(type: unknown): HookClass | undefined {
  const wanted = String(type).toLowerCase();
  return [...registry].find(([name]) => name.toLowerCase() === wanted)?.[1];
}

/** Lets configs name a class of hook. A name that another class has is refused. */
export function registerHook(type: string, hookClass: HookClass): void {
  if ((find(type) ?? hookClass) !== hookClass) {
    throw new SidelogError('ERR_INVALID_ARGUMENT', `The hook type ${describe(type)} is taken`);
  }
  registry.set(type, hookClass);
}

/** Builds a hook from its config. A `Runner` does this for the configs among its `hooks`. */
export function buildHook({ type, ...options }: HookConfig): AnyHook {
  const HookType = find(type);
  if (!HookType) {
    throw new SidelogError(
      'ERR_INVALID_OPTION',
      `Unknown hook type ${describe(type)}; the types are ${[...registry.keys()].join(', ')}`,
    );
  }
  const hook = new HookType(options as never);
  // A user's class need not know of priorities for its config to have one.
  return options.priority === undefined
    ? hook
    : Object.assign(hook, { priority: options.priority as number });
}
