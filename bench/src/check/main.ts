// `npm run check:gpu` checks the XLA backend on this machine's card. It needs no network.
// A pattern picks checks by name. With `--allow-cpu` it accepts a plugin that runs on the CPU.
import { parseArgs } from 'node:util';
import { messageOf } from '@pkg/shared/errors';
import { useBackend } from '@pkg/trainer';
import { runJson } from '../children.js';
import { compareCases, type Reference } from './compare.js';
import { PROPERTIES } from './properties.js';

const { values, positionals } = parseArgs({
  options: { 'allow-cpu': { type: 'boolean' } },
  allowPositionals: true,
});
const [pattern = ''] = positionals;
const requireGpu = !values['allow-cpu'];
const { device } = await useBackend('xla', {
  requireGpu,
  deterministic: true,
  tf32: false,
  cacheDir: false,
}).catch((error) => {
  console.error(messageOf(error));
  process.exit(1);
});

let failures = 0;
function report(name: string, fault?: string): void {
  if (fault) failures++;
  console.log(fault ? `FAIL  ${name}: ${fault}` : `ok    ${name}`);
}

const hasNative = await runJson(new URL('./run-cases.js', import.meta.url), [
  'tensorflow',
  '^$',
]).then(
  () => true,
  () => false,
);
const references: Reference[] = hasNative ? ['tensorflow', 'cpu'] : ['cpu'];
console.log(`Comparing ops, layers, losses, optimizers and steps with: ${references.join(', ')}…`);
const { judged, unjudged, faults } = await compareCases(references, pattern);
for (const [name, fault] of Object.entries(faults)) report(name, fault);
for (const [backend, count] of Object.entries(judged))
  console.log(`${count} cases were compared with ${backend}.`);
if (unjudged.length > 0)
  console.log(`${unjudged.length} more need the native backend to compare with.`);

const properties = Object.entries(PROPERTIES).filter(([name]) => new RegExp(pattern).test(name));
if (properties.length + Object.keys(judged).length === 0)
  report(pattern, 'no check has such a name');
for (const [name, check] of properties)
  report(name, await check(device).then(() => undefined, messageOf));
console.log(failures > 0 ? `\n${failures} checks failed.` : '\nEvery check passed.');
process.exitCode = failures > 0 ? 1 : 0;
