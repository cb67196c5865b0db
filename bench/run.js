// Builds the checkout and runs a program of `dist`. A checkout that was packed for a machine with
// no network is built already and has no build tools, so there the program just runs.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');
const [program, ...args] = process.argv.slice(2);

function node(script, ...flags) {
  const { status } = spawnSync(process.execPath, [join(root, script), ...flags], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exit(status ?? 1);
}

if (existsSync(join(root, 'scripts'))) {
  node('scripts/turbo.js', 'build', '--output-logs=errors-only');
  // The GPU's programs take the machine as they find it, so they never need the network.
  if (program === 'main.js' && args.join() !== 'gpu') node('scripts/native.js');
}
node(join('bench/dist', program), ...args);
