// A mirrored training run through S3 outages, on Linux. `main.js [MINUTES]` changes its length.
import { join } from 'node:path';
import {
  type Fault,
  FaultProxy,
  Minio,
  pointAwsAt,
  runNode,
  runProcess,
  scratchDir,
} from '@pkg/harness';
import { pull } from '@pkg/s3-sync';
import { printTable } from '../../report.js';
import type { Sample } from './train.js';

const [minutes = '15'] = process.argv.slice(2);
/** What S3 does in each minute, in turn. It starts and ends well. */
const WEATHER: (Fault | undefined)[] = [
  undefined,
  'reset',
  'reset',
  undefined,
  503,
  'hang',
  undefined,
];

const minio = await Minio.start();
const url = `s3://${await minio.createBucket()}/run`;
const proxy = await FaultProxy.start(minio.endpoint);
pointAwsAt(proxy.endpoint);
const weatherIn = (minute: number): Fault | undefined =>
  minute < Number(minutes) ? WEATHER[(minute - 1) % WEATHER.length] : undefined;
const start = performance.now();
proxy.faults = () => weatherIn(Math.ceil((performance.now() - start) / 60_000));

const [workDir, copy] = [scratchDir(), scratchDir()];
const script = join(import.meta.dirname, 'train.js');
const { code, stdout, stderr } = await runNode(['--expose-gc', script, minutes, workDir, url]);
if (code !== 0) throw new Error(`The run failed:\n${stderr}`);

const samples: Sample[] = stdout
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
printTable(
  'A soak',
  samples.map((sample) => ({ ...sample, S3: String(weatherIn(sample.minute) ?? 'well') })),
);
console.log(`\nThe run's warnings:\n${stderr}`);

await pull(url, copy);
const difference = await runProcess('diff', ['--recursive', '--brief', workDir, copy]);
if (difference.code !== 0) throw new Error(`The mirror differs:\n${difference.stdout}`);
console.log('A pull of the mirror equals the work directory.');
proxy.stop();
await minio.stop();
