// Gets the native backend for `npm start`, `npm test` and `npm run bench`, after the build.
// Without it they go on: the example trains on WASM, and the tests that need it say so.
import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { SETUP_DIR } from '../packages/trainer/dist/backend/native/location.js';
import { findConda } from '../packages/trainer/dist/cli/install-native.js';

// `setup` spends a second on seeing that all is well. This saves even that.
const receipt = join(SETUP_DIR, 'works');
const declined = process.argv.includes('--only-with-conda') && findConda() === undefined;

if (!existsSync(receipt) && !declined) {
  const bin = join(import.meta.dirname, '../packages/trainer/bin/tfjs-trainer.js');
  const { status } = spawnSync(process.execPath, [bin, 'setup'], { stdio: 'inherit' });
  if (status !== 0) console.error('Going on without the native backend.');
  else if (existsSync(SETUP_DIR)) writeFileSync(receipt, '');
}
