// `npm run bench -- [suite…]` runs the named suites one after another, or all that need no GPU and
// are not the soak.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';

const ON_REQUEST = ['soak', 'gpu'];

const suitesDir = join(import.meta.dirname, 'suites');
const known = readdirSync(suitesDir);
const asked = process.argv.slice(2);
const unknown = asked.find((name) => !known.includes(name));
if (unknown) {
  console.error(`No suite is named ${unknown}. The suites are: ${known.join(', ')}`);
  process.exit(1);
}

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`);
for (const name of asked.length > 0
  ? asked
  : known.filter((suite) => !ON_REQUEST.includes(suite))) {
  // A process each, so that no suite inherits another's heap or threads.
  const { status } = spawnSync(process.execPath, [join(suitesDir, name, 'main.js')], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exitCode = 1;
}
