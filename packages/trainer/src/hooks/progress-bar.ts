import { parseOptions } from '@pkg/shared/options';
import * as v from 'valibot';
import type { AnyContext } from '../runner/context.js';
import { type AnyHook, type HookOptions, priorityOption } from '../runner/hook.js';
import type { LogWindow } from '../runner/log-buffer.js';
import { listValues, metricsIn, Pace, position, shareDone } from './progress-text.js';

const BAR_WIDTH = 16;
const REDRAW_MS = 150;

const schema = v.strictObject({ priority: priorityOption(85) });

/** On a terminal, shows a bar with the ETA and metrics in place of the text logger's training lines. */
export class ProgressBarHook implements AnyHook {
  readonly priority: number;
  #pace = new Pace();
  #window: LogWindow | undefined;
  #drawnMs = Number.NEGATIVE_INFINITY;

  constructor(options: HookOptions = {}) {
    this.priority = parseOptions('ProgressBarHook', schema, options).priority;
  }

  beforeRun({ worldSize, logBuffer }: AnyContext): void {
    this.#pace = new Pace();
    // Open MPI gives its ranks a terminal even when its own output goes to a file.
    const isWatched = worldSize === 1 && process.stdout.isTTY && process.env.TERM !== 'dumb';
    this.#window = isWatched ? logBuffer.window() : undefined;
  }

  afterTrainIter(context: AnyContext): Promise<void> | undefined {
    if (!this.#window || !this.#isDue()) return undefined;
    this.#pace.tick(context);
    // No further redraw is due until this one has been made.
    this.#drawnMs = Number.POSITIVE_INFINITY;
    return context.afterRead(this.#window.drain(), (values, moment) => {
      this.#draw(moment, listValues({ eta: this.#pace.eta(moment), ...metricsIn(values) }));
    });
  }

  afterValIter(context: AnyContext): void {
    if (!this.#isDue()) return;
    if (context.mode === 'test') this.#show(context, `evaluating, batch ${context.innerIter}`);
    else this.#draw(context, `validating, batch ${context.innerIter}`);
  }

  #isDue(): boolean {
    return this.#window !== undefined && performance.now() - this.#drawnMs >= REDRAW_MS;
  }

  #draw(context: AnyContext, news: string): void {
    const bar = '█'.repeat(Math.floor(shareDone(context) * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
    this.#show(context, `${bar}  ${position(context)}  ${news}`);
  }

  #show({ logger }: AnyContext, line: string): void {
    logger.status(line);
    this.#drawnMs = performance.now();
  }
}
