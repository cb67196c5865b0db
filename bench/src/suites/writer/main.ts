// The writer beside tfjs-node, torch and tensorboardX. `BENCH_ONLY` is a pattern that picks parts.
import { benchFootprint } from './footprint.js';
import { benchReading } from './reading.js';
import { benchSweep } from './sweep.js';
import { benchWriting } from './writing.js';

const only = new RegExp(process.env.BENCH_ONLY ?? '');

await benchWriting(only);
if (only.test('reading')) await benchReading();
if (only.test('sweep')) await benchSweep(500);
if (only.test('footprint')) await benchFootprint();
