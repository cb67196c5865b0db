import type { Checkpointer } from '../checkpoint/checkpointer.js';
import type { Trained } from '../checkpoint/snapshot.js';
import type { Feed } from '../data/feed.js';
import type { Logger } from '../run-directory/logger.js';
import type { Executor } from '../step/executor.js';
import type { Activity } from './activity.js';
import type { Background } from './background.js';
import type { Ending } from './ending.js';
import type { HookList } from './hook-list.js';
import type { Settings } from './options.js';
import type { RunProgress } from './progress.js';
import type { RunLogs } from './run-logs.js';
import type { ValSet } from './val-sets.js';

/** An open run. All its parts exist from the start, and each manages its own state. */
export interface Run extends Trained {
  readonly settings: Settings;
  readonly hooks: HookList;
  readonly executor: Executor;
  readonly feed: Feed;
  readonly valSets: readonly ValSet[];
  /** Whether it only validates, for `evaluate` or `predict`. */
  readonly isEvaluation: boolean;
  /** The names of the classes, if the data has them. */
  readonly classes: readonly string[] | undefined;
  /** The user's data for each checkpoint, as JSON. */
  readonly metadata: string | undefined;
  readonly progress: RunProgress;
  readonly activity: Activity;
  readonly background: Background;
  readonly ending: Ending;
  readonly checkpointer: Checkpointer;
  readonly logger: Logger;
  /** On rank 0 only. */
  readonly logs: RunLogs | undefined;
  readonly seed: number;
  readonly workDir: string;
  /** The iteration of the checkpoint that it resumed from, else 0. */
  readonly startIter: number;
  /** The learning rate that the optimizer came with. */
  readonly baseLr: number;
}
