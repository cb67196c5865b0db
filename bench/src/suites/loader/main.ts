// `imageFolder` beside PyTorch's DataLoader with torchvision. `BENCH_SCALE` scales the data sets.
import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import sharp from 'sharp';
import { runJson } from '../../children.js';
import { photograph } from '../../inputs.js';
import { runPeer, VISION } from '../../peers.js';
import { duration, figure, percentile, printTable } from '../../report.js';
import { newWorkDir } from '../../work-dir.js';
import type { Pace, Workload } from './measure.js';

const ROUNDS = 3;
const CLASSES = 10;
/** Each folder repeats this many different pictures. */
const DIFFERENT = 50;
const SCALE = Number(process.env.BENCH_SCALE ?? 1);

const FOLDERS = {
  '500×375 JPEG': {
    width: 500,
    height: 375,
    format: 'jpeg',
    count: 1024,
    size: 224,
    batchSize: 64,
  },
  '1024×768 JPEG': {
    width: 1024,
    height: 768,
    format: 'jpeg',
    count: 512,
    size: 224,
    batchSize: 64,
  },
  '1600×1200 JPEG': {
    width: 1600,
    height: 1200,
    format: 'jpeg',
    count: 512,
    size: 224,
    batchSize: 64,
  },
  '32×32 PNG': { width: 32, height: 32, format: 'png', count: 10_240, size: 32, batchSize: 128 },
  '32×32 JPEG': { width: 32, height: 32, format: 'jpeg', count: 10_240, size: 32, batchSize: 128 },
} as const;

async function writeFolder({
  width,
  height,
  format,
  count,
}: (typeof FOLDERS)[keyof typeof FOLDERS]): Promise<string> {
  const raw = { width: width + DIFFERENT, height, channels: 3 } as const;
  const scene = photograph(raw.height, raw.width);
  const files: Buffer[] = [];
  for (let left = 0; left < DIFFERENT; left++) {
    const picture = sharp(scene, { raw }).extract({ left, top: 0, width, height });
    const encoded =
      format === 'png' ? picture.png({ adaptiveFiltering: true }) : picture.jpeg({ quality: 90 });
    files.push(await encoded.toBuffer());
  }
  const folder = newWorkDir();
  for (let label = 0; label < CLASSES; label++) mkdirSync(join(folder, String(label)));
  for (let index = 0; index < Math.max(CLASSES, count * SCALE); index++)
    writeFileSync(
      join(folder, String(index % CLASSES), `${index}.${format}`),
      files[index % DIFFERENT],
    );
  return folder;
}

const workers = Math.min(8, availableParallelism());
const workloads: (Workload & { pictures: string })[] = [];
for (const [pictures, spec] of Object.entries(FOLDERS)) {
  const { size, batchSize } = spec;
  const folder = await writeFolder(spec);
  for (const augment of [false, true])
    workloads.push({ pictures, folder, size, batchSize, workers, augment });
}

// A process takes all workloads, since starting it takes longer than measuring one.
const args = [JSON.stringify(workloads)];
/** By round, workload and pass. */
const [ours, theirs]: Pace[][][][] = [[], []];
for (let round = 0; round < ROUNDS; round++) {
  ours.push(await runJson(new URL('./measure.js', import.meta.url), args));
  theirs.push(await runPeer('torch_loader.py', args, VISION));
}

const rows = workloads.map(({ pictures, augment }, index) => {
  const medians = (pass: number, key: keyof Pace): number[] =>
    [ours, theirs].map((rounds) =>
      percentile(
        rounds.map((paces) => paces[index][pass][key]),
        0.5,
      ),
    );
  const [firstRate, peerFirstRate] = medians(0, 'perSecond');
  const [rate, peerRate] = medians(1, 'perSecond');
  const [busy, peerBusy] = medians(1, 'threadMs');
  return {
    pictures,
    augmented: augment ? 'yes' : 'no',
    'pictures/s': figure(rate),
    "torch's": figure(peerRate),
    speed: `${figure(rate / peerRate)}×`,
    'first pass': `${figure(firstRate / peerFirstRate)}×`,
    'thread, a batch': duration(busy),
    "torch's thread": duration(peerBusy),
    share: figure(busy / peerBusy),
  };
});
printTable(`Loading pictures, with ${workers} workers`, rows);
