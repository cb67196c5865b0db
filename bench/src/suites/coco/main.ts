// `cocoEvaluate` beside pycocotools, on a set of the size of COCO's val2017. `BENCH_SCALE` scales it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { CocoObject, CocoResult } from '@pkg/trainer/detection';
import seedrandom from 'seedrandom';
import { runJson } from '../../children.js';
import { METRICS, runPeer } from '../../peers.js';
import { duration, figure, percentile, printTable } from '../../report.js';
import { newWorkDir } from '../../work-dir.js';
import type { Judged } from './measure.js';

const ROUNDS = 3;
const IMAGES = Math.ceil(5000 * Number(process.env.BENCH_SCALE ?? 1));
const CATEGORIES = 80;

const random = seedrandom.alea('coco');
const below = (limit: number): number => Math.floor(limit * random());
const rounded = (value: number): number => Math.round(100 * value) / 100;
/** A few categories have most of the objects, as in COCO. */
const drawCategory = (): number => 1 + Math.floor(CATEGORIES * random() ** 3);

function drawBox(): number[] {
  const side = 8 * 40 ** random();
  return [400 * random(), 300 * random(), side * (0.5 + random()), side * (0.5 + random())].map(
    rounded,
  );
}

/** Half of the detections are near an object, and the rest are anywhere. */
function drawResult(image: number, objects: CocoObject[]): CocoResult {
  if (random() < 0.5)
    return { image_id: image, category_id: drawCategory(), bbox: drawBox(), score: 0.5 * random() };
  const { category_id, bbox } = objects[below(objects.length)];
  const error = random();
  const moved = bbox.map((at, side) =>
    rounded(at + error * (random() - 0.5) * bbox[2 + (side % 2)]),
  );
  return { image_id: image, category_id, bbox: moved, score: random() * (1 - error) };
}

const scenes = Array.from({ length: IMAGES }, (_, image) =>
  Array.from({ length: 1 + below(14) }, (): CocoObject => {
    const bbox = drawBox();
    const area = 0.7 * bbox[2] * bbox[3];
    return {
      image_id: image,
      category_id: drawCategory(),
      bbox,
      area,
      iscrowd: Number(random() < 0.01),
    };
  }),
);
const files = ['annotations.json', 'results.json'].map((name) => join(newWorkDir(), name));
writeFileSync(
  files[0],
  JSON.stringify({
    info: {},
    images: scenes.map((_, id) => ({ id })),
    categories: Array.from({ length: CATEGORIES }, (_, index) => ({ id: index + 1 })),
    annotations: scenes.flat().map((object, index) => ({ ...object, id: index + 1 })),
  }),
);

const rows = [];
for (const each of [20, 100]) {
  const results = scenes.flatMap((objects, image) =>
    Array.from({ length: each }, () => drawResult(image, objects)),
  );
  writeFileSync(files[1], JSON.stringify(results));
  const ours: Judged[] = [];
  for (let round = 0; round < ROUNDS; round++)
    ours.push(await runJson(new URL('./measure.js', import.meta.url), files));
  const ms = percentile(
    ours.map((run) => run.ms),
    0.5,
  );
  // One run of pycocotools is long enough to even out the machine's noise.
  const { ms: peerMs, stats } = await runPeer<Judged>('coco_eval.py', files, METRICS);
  const gaps = ours[0].stats.map((value, index) => Math.abs(value - stats[index]));
  rows.push({
    detections: figure(results.length),
    cocoEvaluate: duration(ms),
    pycocotools: duration(peerMs),
    speed: `${figure(peerMs / ms)}×`,
    'largest difference': Math.max(...gaps).toExponential(0),
  });
}
printTable(`COCO's figures for ${figure(IMAGES)} images`, rows);
