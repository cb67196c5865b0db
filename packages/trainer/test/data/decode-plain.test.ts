import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import fc from 'fast-check';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { decodeAny } from '../../dist/data/worker/decode-any.js';
import { decodePlain } from '../../dist/data/worker/decode-plain.js';
import { imageFolder } from '../../dist/index.js';
import { range } from '../fixtures.ts';
import { paint } from './paint.ts';

const WHOLE = { height: 1, width: 1, down: 0.5, across: 0.5 };
const jobOf = (file, height, width, fit = 'fill', crop = WHOLE) => ({
  file,
  framing: { height, width, fit },
  crop,
});

const quickly = async (job, checksum = new Uint32Array(1)) =>
  toRgb(job, await decodePlain(job, checksum));
const bySharp = async (job) => toRgb(job, await decodeAny(job));

function toRgb(job, bytes) {
  if (!bytes) return undefined;
  const pixels = job.framing.height * job.framing.width;
  const channels = bytes.length / pixels;
  return range(3 * pixels).map(
    (at) => bytes[channels * Math.floor(at / 3) + (channels > 2 ? at % 3 : 0)],
  );
}

const gapsOf = (got, wanted) => got.map((level, at) => Math.abs(level - wanted[at]));
const mean = (values) => values.reduce((a, b) => a + b) / values.length;
const noisy = (height, width, noise) =>
  paint(height, width, (y, x) => range(3).map((at) => noise[(7 * y + 3 * x + at) % noise.length]));
const smooth = (height, width) =>
  paint(height, width, (y, x) => [(200 * y) / height, (200 * x) / width, 90]);
const side = fc.integer({ min: 5, max: 40 });
const noises = fc.uint8Array({ minLength: 50, maxLength: 99 });

test('plain files give the pixels that sharp gives', async () => {
  const encoders = [
    [0, (picture) => picture.png({ adaptiveFiltering: true })],
    [0, (picture) => picture.png({ palette: true, colours: 4 })],
    [0, (picture) => picture.toColourspace('b-w').png({ progressive: true })],
    [1, (picture) => picture.ensureAlpha(0.3).png()],
    [1, (picture) => picture.ensureAlpha(0.3).png({ palette: true })],
    [1, (picture) => picture.ensureAlpha(0.3).toColourspace('b-w').png()],
    [2, (picture) => picture.toColourspace('b-w').jpeg()],
    [5, (picture) => picture.jpeg({ quality: 100, chromaSubsampling: '4:4:4' })],
    [5, (picture) => picture.jpeg({ chromaSubsampling: '4:4:4', optimiseCoding: false })],
  ];
  await fc.assert(
    fc.asyncProperty(
      side,
      side,
      noises,
      fc.constantFrom(...encoders),
      async (height, width, noise, [gap, encode]) => {
        const job = jobOf(await encode(noisy(height, width, noise)).toBuffer(), height, width);
        expect(Math.max(...gapsOf(await quickly(job), await bySharp(job)))).toBeLessThanOrEqual(
          gap,
        );
      },
    ),
  );
});

test("halved colours are sharp's, and on the last row and column as near to the original", async () => {
  await fc.assert(
    fc.asyncProperty(side, side, noises, async (height, width, noise) => {
      const picture = noisy(height, width, noise);
      const original = await picture.clone().raw().toBuffer();
      const job = jobOf(await picture.jpeg({ quality: 95 }).toBuffer(), height, width);
      const [got, wanted] = [await quickly(job), await bySharp(job)];
      // The format does not say how to interpolate there, and the two decoders differ.
      const isEdge = (_, at) => at >= 3 * width * (height - 1) || at % (3 * width) >= 3 * width - 3;
      const inner = gapsOf(got, wanted).filter((_, at) => !isEdge(_, at));
      expect(Math.max(...inner)).toBeLessThanOrEqual(5);
      const [ours, theirs] = [got, wanted].map((it) => mean(gapsOf(it, original).filter(isEdge)));
      expect(ours).toBeLessThan(theirs + 1);
    }),
  );
});

test('both decoders give the same sample at any size, with or without transparency', async () => {
  const share = (min) => fc.integer({ min, max: 99 }).map((percent) => percent / 100);
  const crops = fc.record({
    height: share(30),
    width: share(30),
    down: share(0),
    across: share(0),
  });
  const length = fc.integer({ min: 1, max: 40 });
  await fc.assert(
    fc.asyncProperty(
      fc.tuple(length, length, fc.integer({ min: 1, max: 4 }), noises),
      fc.tuple(length, length, fc.constantFrom('fill', 'cover'), crops),
      async ([height, width, channels, noise], framing) => {
        const colourAt = (y, x) =>
          range(channels).map((at) => noise[(7 * y + 3 * x + at) % noise.length]);
        const picture = paint(height, width, colourAt).toColourspace(channels > 2 ? 'srgb' : 'b-w');
        const job = jobOf(await picture.png().toBuffer(), ...framing);
        const gaps = gapsOf(await quickly(job), await bySharp(job));
        expect(Math.max(...gaps)).toBeLessThanOrEqual(channels % 2 === 0 ? 2 : 0);
      },
    ),
  );
});

test('a large picture is cropped where a small copy of it is', async () => {
  const crop = { height: 0.5, width: 0.7, down: 0.9, across: 0.2 };
  const picture = () => smooth(90, 120).png();
  const files = [await picture().toBuffer(), await picture().resize(1200, 900).toBuffer()];
  for (const fit of ['fill', 'cover']) {
    const [small, large] = files.map((file) => jobOf(file, 30, 20, fit, crop));
    expect(await quickly(large)).toBeUndefined();
    expect(mean(gapsOf(await quickly(small), await bySharp(large)))).toBeLessThan(1.5);
  }
});

test('enlarging does not shift a picture', async () => {
  const picture = paint(1, 2, (_, x) => [240 * x, 0, 0]).webp({ lossless: true });
  const levels = await bySharp(jobOf(await picture.toBuffer(), 1, 4));
  expect(levels.filter((_, at) => at % 3 === 0)).toEqual([0, 60, 180, 240]);
});

test('the colour of a transparent pixel does not show after resizing', async () => {
  const picture = paint(1, 2, (_, x) => (x === 0 ? [0, 0, 0, 0] : [255, 255, 255, 255])).png();
  expect(await quickly(jobOf(await picture.toBuffer(), 1, 1))).toEqual([255, 255, 255]);
});

/** A JPEG of 48×40 pixels with a restart marker after each row of blocks, which sharp does not write. */
async function withRestarts() {
  const strip = await smooth(16, 40).jpeg({ optimiseCoding: false }).toBuffer();
  const at = (marker) => strip.indexOf(marker, 0, 'hex');
  const [head, scan] = [strip.subarray(0, at('ffda')), strip.subarray(at('ffda'), -2)];
  head.writeUInt16BE(48, at('ffc0') + 5);
  const row = scan.subarray(14);
  const parts = [head, 'ffdd00040003', scan, 'ffd0', row, 'ffd1', row, 'ffd9'];
  return Buffer.concat(parts.map((part) => Buffer.from(part, 'hex')));
}

test('a JPEG with restart markers is plain, if they are in order', async () => {
  const job = jobOf(await withRestarts(), 48, 40);
  expect(mean(gapsOf(await quickly(job), await bySharp(job)))).toBeLessThan(1);
  job.file[job.file.lastIndexOf('ffd1', undefined, 'hex') + 1]++;
  expect(await quickly(job)).toBeUndefined();
});

test('files that need more than decoding are left to sharp', async () => {
  const isTaken = async (picture) => !!(await quickly(jobOf(await picture.toBuffer(), 8, 8)));
  const picture = () => smooth(16, 16);
  expect(
    await isTaken(
      picture()
        .withExif({ IFD0: { Make: 'x' } })
        .jpeg(),
    ),
  ).toBe(true);
  const others = {
    turned: picture().withMetadata({ orientation: 3 }).jpeg(),
    wideGamut: picture().withIccProfile('p3').jpeg(),
    cmyk: picture().toColourspace('cmyk').jpeg(),
    progressive: picture().jpeg({ progressive: true }),
    deep: picture().toColourspace('rgb16').png(),
    large: picture().resize(1000, 1000).jpeg(),
  };
  for (const [name, other] of Object.entries(others))
    expect(await isTaken(other), name).toBe(false);
});

test.each(['BE', 'LE'])('an EXIF rotation is seen wherever it is stored (%s)', async (order) => {
  const exif = (orientation, directory = 8, bytes = 2) => {
    const segment = Buffer.alloc(28 + directory);
    segment.write('ffe1', 'hex');
    segment.writeUInt16BE(segment.length - 2, 2);
    segment.write(`Exif\0\0${order === 'LE' ? 'II*\0' : 'MM\0*'}`, 4);
    const put = (at, value, size) => segment[`writeUInt${order}`](value, 10 + at, size);
    put(4, directory, 4);
    put(directory, 1, 2);
    put(directory + 2, 0x112, 2);
    put(directory + 4, bytes === 2 ? 3 : 4, 2);
    put(directory + 6, 1, 4);
    put(directory + 10, orientation, bytes);
    return segment;
  };
  const file = await smooth(16, 24).jpeg().toBuffer();
  const insert = (at, ...segments) =>
    jobOf(Buffer.concat([file.subarray(0, at), ...segments, file.subarray(at)]), 16, 24);
  expect(await quickly(insert(2, exif(1, 26)))).toBeDefined();
  const rotated = {
    first: insert(2, exif(6)),
    afterTheFrame: insert(file.indexOf('ffda', 0, 'hex'), exif(6)),
    lateDirectory: insert(2, exif(6, 26)),
    longInteger: insert(2, exif(6, 8, 4)),
    twice: insert(2, exif(6), exif(1)),
  };
  for (const [name, job] of Object.entries(rotated))
    expect(await quickly(job), name).toBeUndefined();
});

test('no damage that sharp would name is decoded, even if the file was whole before', async () => {
  const picture = () =>
    noisy(
      48,
      40,
      range(97).map((at) => at * at),
    );
  const files = await Promise.all(
    [picture().jpeg(), picture().jpeg({ optimiseCoding: false }), picture().png()].map((it) =>
      it.toBuffer(),
    ),
  );
  files.push(await withRestarts());
  const patches = fc.oneof(
    fc.uint8Array({ maxLength: 40 }),
    fc.nat(200).map((size) => Buffer.alloc(size)),
  );
  let refused = 0;
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...files),
      fc.noBias(fc.nat()),
      fc.nat(200),
      patches,
      async (file, place, cut, patch) => {
        const plainChecksum = new Uint32Array(1);
        expect(await quickly(jobOf(file, 48, 40), plainChecksum)).toBeDefined();
        const at = place % file.length;
        const job = jobOf(
          Buffer.concat([file.subarray(0, at), patch, file.subarray(at + cut)]),
          48,
          40,
        );
        if (await decodeAny(job).catch(() => undefined)) return;
        refused++;
        expect(await quickly(job, plainChecksum)).toBeUndefined();
      },
    ),
    { numRuns: 500 },
  );
  expect(refused).toBeGreaterThan(250);
});

test('damage to a part that the quick decoder would skip is left for sharp to name', async () => {
  const png = await smooth(16, 16).ensureAlpha(0.3).png({ palette: true }).toBuffer();
  png[png.indexOf('tRNS') + 4]++;
  const jpeg = await smooth(16, 16)
    .withExif({ IFD0: { Make: 'x' } })
    .jpeg()
    .toBuffer();
  jpeg[jpeg.indexOf('ffe1', 0, 'hex') + 1] = 0xf1;
  for (const file of [png, jpeg]) {
    expect(await quickly(jobOf(file, 16, 16))).toBeUndefined();
    await expect(decodeAny(jobOf(file, 16, 16))).rejects.toThrow();
  }
});

test('the pictures of a large batch are not all held at their full size', async () => {
  const root = scratchDir();
  mkdirSync(join(root, 'a'));
  const create = { height: 700, width: 700, channels: 3, background: 'teal' };
  const file = await sharp({ create }).jpeg().toBuffer();
  for (const index of range(700)) writeFileSync(join(root, 'a', `${index}.jpg`), file);
  const folder = await imageFolder(root, { size: 4, batchSize: 700, workers: 1 });
  const before = process.resourceUsage().maxRSS;
  await folder.batchesFrom(0, { epoch: 0, seed: 1, rank: 0, worldSize: 1 }).next();
  await folder.close();
  // They are 1 GB together.
  expect((process.resourceUsage().maxRSS - before) / 1024).toBeLessThan(250);
});
