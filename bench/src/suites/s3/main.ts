// What mirroring costs, against MinIO on loopback. `main.js [scale] [rounds]` shrinks it for a try.
import { randomUUID } from 'node:crypto';
import { Minio } from '@pkg/harness';
import { printTable } from '../../report.js';
import { benchSweep } from '../writer/sweep.js';
import { compareTransfers } from './first-push.js';
import { replay } from './replay.js';

const [scale = 1, rounds = 3] = process.argv.slice(2).map(Number);
const scaled = (count: number): number => Math.ceil(count * scale);
const minio = await Minio.start();

printTable('A first push, and a pull of it', [
  ...(await compareTransfers(minio, { files: 1, bytesEach: scaled(1e9) }, rounds)),
  ...(await compareTransfers(minio, { files: scaled(1000), bytesEach: 10_000 }, rounds)),
]);
printTable('Syncs every 30 s, replayed', [
  ...(await replay(minio, { name: 'a day at 2 kB/s', syncs: scaled(2880), bytesPerSync: 60_000 })),
  ...(await replay(minio, { name: 'an hour at 200 kB/s', syncs: scaled(120), bytesPerSync: 6e6 })),
]);
const bucket = await minio.createBucket();
await benchSweep(scaled(100), () => `s3://${bucket}/${randomUUID()}`);
await minio.stop();
