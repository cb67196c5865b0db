// `npm run with-cpu-xla -- <command>` runs the command with XLA's CPU compiler as the XLA plugin.
import { spawnSync } from 'node:child_process';
import { constants } from 'node:os';
import { hasConda } from '../harness/dist/conda.js';
import { cpuXlaEnv } from '../harness/dist/cpu-xla.js';

// The tests pass this flag first, and are skipped on a machine with no conda tool.
const isOptional = process.argv[2] === '--only-with-conda';
if (isOptional && !hasConda()) process.exit(0);

const [command, ...args] = process.argv.slice(isOptional ? 3 : 2);
if (command === undefined) {
  console.error('Usage: npm run with-cpu-xla -- <command> [arguments]');
  process.exit(2);
}

const env = { ...process.env, ...cpuXlaEnv() };
// Ctrl-C reaches the command too, which may need a while to save its work.
process.on('SIGINT', () => {});
const { status, signal, error } = spawnSync(command, args, {
  env,
  // npm runs scripts in the root of the checkout, and says where it was called from.
  cwd: process.env.npm_lifecycle_event === 'with-cpu-xla' ? process.env.INIT_CWD : undefined,
  stdio: 'inherit',
});
if (error) console.error(`Cannot run ${command}: ${error.message}`);
process.exit(status ?? (signal ? 128 + constants.signals[signal] : 1));
