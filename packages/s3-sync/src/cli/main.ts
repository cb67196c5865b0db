import { constants } from 'node:os';
import { messageOf } from '@pkg/shared/errors';
import { printable } from '@pkg/shared/text';
import { Command, InvalidArgumentError } from 'commander';
import type { ConnectionOptions, TransferOptions, TransferSummary } from '../caller/options.js';
import { pull, push } from '../caller/transfers.js';
import { amount, ProgressLine } from './progress.js';

type ConnectionFlags = Pick<ConnectionOptions, 'endpoint' | 'region' | 'profile'> & {
  timeout?: number;
};
type PushFlags = ConnectionFlags & {
  watch?: boolean;
  interval?: number;
  last?: string[];
  exclude?: string[];
  sse?: ConnectionOptions['serverSideEncryption'];
  sseKmsKeyId?: string;
  storageClass?: string;
};

const progress = new ProgressLine();
const said = new Set<string>();

function say(message: string): void {
  progress.clear();
  said.add(message);
  console.error(`s3-sync: ${message}`);
}

/** Reads a flag's seconds as milliseconds. */
function seconds(text: string): number {
  const ms = Math.round(Number(text) * 1000);
  if (ms >= 1 && ms < 2 ** 31) return ms;
  throw new InvalidArgumentError('Expected a positive number of seconds.');
}

/** Gathers the values of a flag that may be repeated. */
function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Runs a transfer with progress, signals and a summary. */
async function transfer(
  { endpoint, region, profile, timeout }: ConnectionFlags,
  start: (options: TransferOptions) => Promise<TransferSummary>,
  summarise: (moved: string) => string,
): Promise<void> {
  const interrupt = new AbortController();
  let interruptedMs = Number.POSITIVE_INFINITY;
  let failureCode = 1;
  for (const name of ['SIGINT', 'SIGTERM'] as const) {
    process.on(name, () => {
      failureCode = 128 + constants.signals[name];
      // One Ctrl-C arrives twice under npx, which passes on what the terminal has already sent.
      if (performance.now() - interruptedMs > 1000) process.exit(failureCode);
      if (interrupt.signal.aborted) return;
      interruptedMs = performance.now();
      say(`${name}: finishing. Send it again to quit at once`);
      interrupt.abort(new Error('Interrupted. Run the same command again to carry on'));
    });
  }
  const startMs = performance.now();
  try {
    const summary = await start({
      endpoint,
      region,
      profile,
      timeoutMs: timeout,
      signal: interrupt.signal,
      onProgress: (state) => progress.show(state),
    });
    progress.clear();
    for (const note of summary.notes) if (!said.has(note)) say(note);
    const took = ((performance.now() - startMs) / 1000).toFixed(1);
    console.log(`${printable(summarise(amount(summary)))} in ${took} s`);
  } catch (error) {
    say(messageOf(error));
    process.exitCode = failureCode;
  }
}

const program = new Command('s3-sync')
  .description('Mirrors a TensorBoard run directory to S3 while it grows, and back.')
  .showHelpAfterError('(add --help for the usage)');

program
  .command('push')
  .summary('upload a directory')
  .description('Uploads what the prefix lacks. The files may still be growing. Nothing is deleted.')
  .argument('<dir>', 'the local directory')
  .argument('<url>', 's3://bucket/prefix')
  .option('--watch', 'keep syncing until SIGINT or SIGTERM, then sync one last time')
  .option('--interval <seconds>', 'the time between syncs with --watch (default: 30)', seconds)
  .option(
    '--last <name>',
    'a file name that goes up only after all else in its folder (repeatable)',
    collect,
  )
  .option('--exclude <start>', 'leave out the paths that start with this (repeatable)', collect)
  .option('--sse <kind>', 'server-side encryption: AES256, aws:kms or aws:kms:dsse')
  .option('--sse-kms-key-id <key>', 'the KMS key to encrypt with')
  .option('--storage-class <name>', 'the storage class, such as INTELLIGENT_TIERING')
  .action((directory: string, url: string, flags: PushFlags, command: Command) => {
    const { watch, interval: intervalMs, last, exclude, storageClass } = flags;
    const storage = { serverSideEncryption: flags.sse, kmsKeyId: flags.sseKmsKeyId, storageClass };
    if (intervalMs && !watch)
      command.error('error: --interval needs --watch; without it, push syncs once');
    const onError = (error: Error): void => say(error.message);
    return transfer(
      flags,
      (options) => {
        if (watch) say(`Watching ${printable(directory)}. Ctrl-C syncs once more and ends`);
        return push(directory, url, {
          ...options,
          ...storage,
          watch,
          intervalMs,
          last,
          exclude,
          onError,
        });
      },
      (moved) => `Pushed ${moved} to ${url}`,
    );
  });

program
  .command('pull')
  .summary('download a prefix')
  .description('Downloads what the directory lacks and joins segments. Nothing is overwritten.')
  .argument('<url>', 's3://bucket/prefix')
  .argument('<dir>', 'the local directory, which is made if need be')
  .action((url: string, directory: string, flags: ConnectionFlags) =>
    transfer(
      flags,
      (options) => pull(url, directory, options),
      (moved) => `Pulled ${moved} to ${directory}`,
    ),
  );

for (const command of program.commands) {
  command
    .option('--endpoint <url>', 'the URL of a store other than AWS, such as MinIO or R2')
    .option('--region <name>', "the bucket's region")
    .option('--profile <name>', 'a profile in the AWS configuration files')
    .option('--timeout <seconds>', 'how long S3 may keep failing (default: 30)', seconds)
    .addHelpText(
      'after',
      '\nCredentials, and any of these settings left out, come from the usual AWS\nvariables, files and roles.',
    );
}

await program.parseAsync();
