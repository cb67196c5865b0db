import { pipeline } from 'node:stream/promises';
import { codeOf, messageOf } from '@pkg/shared/errors';
import { Command, Option } from 'commander';
import type { Reading } from '../reader/event-batches.js';
import { exportEvents } from './export.js';
import { inspect } from './inspect.js';
import { listRuns } from './runs.js';

const program = new Command('tfevents').description('Reads TensorBoard event files.');

function fail(error: unknown): void {
  console.error(`tfevents: ${messageOf(error)}`);
  process.exitCode = 1;
}

/** Adds a command that reads a path and prints text. Damage is reported, and the rest is read. */
function reader<Options extends Reading>(
  name: string,
  description: string,
  print: (path: string, options: Options) => AsyncIterable<string>,
): Command {
  return program
    .command(name)
    .description(description)
    .argument('<path>', 'a log directory, searched to any depth, or one event file')
    .option('--purged', 'include the points that a resumed run went back over')
    .action((path: string, flags: Options) =>
      pipeline(print(path, { ...flags, onError: fail }), process.stdout),
    );
}

function formatOption(help: string, usual: string): Option {
  return new Option('-f, --format <format>', help)
    .argParser((format) => format.toLowerCase())
    .default(usual);
}

reader('inspect', 'summarise the runs and their tags', inspect);

reader('runs', "list each run's hyperparameters, outcome, and best and last values", listRuns)
  .addOption(formatOption('table, csv or jsonl', 'table'))
  .option('-t, --tag <tags...>', 'only these metrics')
  .option('-s, --sort <tag>', 'put the run with the best value of this metric first')
  .option('--min <tags...>', 'metrics that are best when lowest, if their names do not say so')
  .option('--max <tags...>', 'metrics that are best when highest');

reader('export', 'write every logged value to standard output', exportEvents)
  .addOption(formatOption('csv or jsonl; CSV holds scalars and text, JSON lines everything', 'csv'))
  .option('-t, --tag <tags...>', 'only these tags');

try {
  await program.parseAsync();
} catch (error) {
  // The pipe closes when a reader such as `head` has seen enough, which is not an error.
  if (codeOf(error) !== 'EPIPE') fail(error);
}
