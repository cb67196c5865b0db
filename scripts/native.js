// Runs `tfjs-trainer setup` for `npm start`, `npm test` and `npm run bench`, after the build.
// If it fails they go on: the example trains on what works, and the tests that need more say so.
import { spawnSync } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { hasNvidiaGpu } from '../packages/trainer/dist/backend/cuda/nvidia.js';
import { SETUP_DIR } from '../packages/trainer/dist/backend/native/location.js';
import { SETUP_XLA_DIR } from '../packages/trainer/dist/backend/xla/location.js';
import { recordedPlugin } from '../packages/trainer/dist/backend/xla/plugin.js';
import { findConda } from '../packages/trainer/dist/cli/conda.js';

/**
 * The file that says `setup` has succeeded, which saves the seconds of seeing that again. It lies
 * with the backend that it vouches for, and one that was left without a card does not count with one.
 */
function receipt() {
  if (!hasNvidiaGpu()) return join(SETUP_DIR, 'works');
  return join(recordedPlugin() ? SETUP_XLA_DIR : SETUP_DIR, 'works-on-gpu');
}

// The tests need the native backend in any case, and no card. Other commands make do with a named plugin.
const isForTests = process.argv.includes('--only-with-conda');
if (isForTests) process.env.CUDA_VISIBLE_DEVICES = '';
const declined = isForTests ? findConda() === undefined : Boolean(process.env.SIDELOG_XLA_PLUGIN);

if (!declined && !existsSync(receipt())) {
  const bin = join(import.meta.dirname, '../packages/trainer/bin/tfjs-trainer.js');
  const { status } = spawnSync(process.execPath, [bin, 'setup'], { stdio: 'inherit' });
  if (status !== 0) console.error('Going on with the best backend that works.');
  else if (existsSync(dirname(receipt()))) writeFileSync(receipt(), '');
}
