import { pipeline } from 'node:stream/promises';
import { codeOf, messageOf } from '@pkg/shared/errors';
import { Command, Option } from 'commander';
import { type ExportOptions, exportEvents } from './export.js';
import { inspect } from './inspect.js';

const PATH_HELP = 'a log directory, searched to any depth, or one event file';

const program = new Command('tfevents').description('Reads TensorBoard event files.');

program
  .command('inspect')
  .description('summarise the runs and their tags')
  .argument('<path>', PATH_HELP)
  .action((path: string) => pipeline(inspect(path), process.stdout));

program
  .command('export')
  .description('write every logged value to standard output')
  .argument('<path>', PATH_HELP)
  .addOption(
    new Option(
      '-f, --format <format>',
      'csv or jsonl; CSV holds scalars and text, JSON lines everything',
    )
      .argParser((format) => format.toLowerCase())
      .default('csv'),
  )
  .option('-t, --tag <tags...>', 'only these tags')
  .action((path: string, options: ExportOptions) =>
    pipeline(exportEvents(path, options), process.stdout),
  );

try {
  await program.parseAsync();
} catch (error) {
  // A reader that has seen enough, such as `head`, is no failure.
  if (codeOf(error) !== 'EPIPE') {
    console.error(`tfevents: ${messageOf(error)}`);
    process.exitCode = 1;
  }
}
