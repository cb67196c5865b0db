import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { scratchDir, waitFor } from '@pkg/harness';
import * as tf from '@tensorflow/tfjs';
import { expect, onTestFinished, test } from 'vitest';
import { findCheckpoint, imageFolder, loadMetadata, Runner } from '../../dist/index.js';
import { linear, range, run } from '../fixtures.ts';
import { paint } from './paint.ts';

const plain = (...colour) => paint(16, 16, () => colour);
const dot = await plain(9, 9, 9).png().toBuffer();

/** A Netpbm file of 16 by 16 pixels, each of which has these bytes. */
const netpbm = (kind, maximum, pixel) =>
  Buffer.concat([
    Buffer.from(`${kind}\n# a comment\n16 16\n${maximum}\n`),
    Buffer.alloc(256 * pixel.length, Buffer.from(pixel)),
  ]);

/** A BMP file of 16 by 16 pixels in one colour: 24-bit, or 32-bit if the colour has an alpha. */
function bmp([red, green, blue, ...alpha]) {
  const pixel = Buffer.from([blue, green, red, ...alpha]);
  const pixels = Buffer.alloc(256 * pixel.length, pixel);
  // Only the longer header can say which bits are the alpha.
  const [headerBytes, compression] = alpha.length > 0 ? [108, 3] : [40, 0];
  const infoHeader = new Uint32Array(headerBytes / 4);
  infoHeader.set([headerBytes, 16, 16, 1 + ((8 * pixel.length) << 16), compression, pixels.length]);
  if (alpha.length > 0) infoHeader.set([0xff0000, 0xff00, 0xff, 0xff000000], 10);
  const fileHeader = Uint32Array.of(14 + headerBytes + pixels.length, 0, 14 + headerBytes);
  const parts = ['BM', fileHeader.buffer, infoHeader.buffer, pixels];
  return Buffer.concat(parts.map((part) => Buffer.from(part)));
}

async function folderOf(files) {
  const root = scratchDir();
  for (const [path, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), contents.toBuffer ? await contents.toBuffer() : contents);
  }
  return root;
}

async function open(root, options) {
  const folder = await imageFolder(root, { size: 16, batchSize: 64, workers: 1, ...options });
  onTestFinished(() => folder.close());
  return folder;
}

async function firstBatch(folder, epoch = 0) {
  const { value } = await folder.batchesFrom(0, { epoch, seed: 1, rank: 0, worldSize: 1 }).next();
  return value.batch;
}

const levelsOf = async (folder, epoch?) =>
  (await firstBatch(folder, epoch)).x.mul(255).round().arraySync();
const within = (levels, gap) =>
  levels.map((level) => expect.toSatisfy((got) => Math.abs(got - level) <= gap));

test('finds the classes and pictures of a folder as people have it', async () => {
  const root = await folderOf({
    'dog/b.PNG': dot,
    'dog/a.JpEg': dot,
    'dog/deeper/c.png': dot,
    'dog/._a.png': 'resource fork',
    'dog/Thumbs.db': 'x',
    'dog/notes.txt': 'x',
    'Cafe\u0301/ü 1.png': dot,
    'empty/.DS_Store': 'x',
    '.ipynb_checkpoints/a.png': dot,
    '__MACOSX/dog/a.png': 'x',
    'README.md': 'x',
  });
  symlinkSync(await folderOf({ 'linked.png': dot }), join(root, 'fox'));
  symlinkSync(join(root, 'dog'), join(root, 'dog/deeper/loop'));
  const folder = await open(`${root}/`, { size: [4, 6] });
  expect(folder.classes).toEqual(['Café', 'dog', 'empty', 'fox']);
  expect(folder.paths.map((path) => basename(path)).join()).toBe(
    'ü 1.png,a.JpEg,b.PNG,c.png,linked.png',
  );
  const { x, y } = await firstBatch(folder);
  expect([x.dtype, x.shape, y.dtype, y.arraySync()]).toEqual([
    'float32',
    [5, 4, 6, 3],
    'int32',
    [0, 1, 1, 1, 3],
  ]);
  expect(new Set(x.dataSync())).toEqual(new Set([Math.fround(9 / 255)]));
});

test.each([16, 6])('gives every kind of picture as RGB, at size %i', async (size) => {
  const [orange, grey] = [
    [200, 120, 40],
    [90, 90, 90],
  ];
  const jpeg = await plain(...orange)
    .jpeg()
    .toBuffer();
  const kinds = {
    'a.jpg': [jpeg, orange],
    'b-stray-bytes.jpg': [
      Buffer.concat([
        jpeg.subarray(0, 2),
        jpeg.subarray(2, -2),
        Buffer.alloc(40, 1),
        jpeg.subarray(-2),
      ]),
      orange,
    ],
    'c-cmyk.jpg': [
      plain(...orange)
        .toColourspace('cmyk')
        .jpeg(),
      orange,
    ],
    'd-grey.jpg': [
      plain(...grey)
        .toColourspace('b-w')
        .jpeg(),
      grey,
    ],
    'e-grey.png': [
      plain(...grey)
        .toColourspace('b-w')
        .png(),
      grey,
    ],
    'f-16.png': [
      plain(...orange)
        .toColourspace('rgb16')
        .png(),
      orange,
    ],
    'g-grey-16.png': [
      plain(...grey)
        .toColourspace('grey16')
        .png(),
      grey,
    ],
    'h-alpha.png': [plain(0, 0, 255, 128).png(), [127, 127, 255]],
    'i-grey-alpha.png': [plain(0, 0, 0, 0).toColourspace('b-w').png(), [255, 255, 255]],
    'j-alpha-16.png': [plain(0, 0, 255, 128).toColourspace('rgb16').png(), [127, 127, 255]],
    'k-palette.png': [plain(...orange).png({ palette: true }), orange],
    'l-wide-gamut.png': [
      plain(...orange)
        .withIccProfile('p3')
        .png(),
      orange,
    ],
    'm.webp': [plain(...orange).webp({ lossless: true }), orange],
    'n.gif': [plain(...orange).gif(), orange],
    'o.tif': [plain(...orange).tiff({ compression: 'lzw' }), orange],
    'p.BMP': [bmp(orange), orange],
    'q.ppm': [netpbm('P6', 255, orange), orange],
    'r-16.pgm': [netpbm('P5', 65535, [90, 90]), grey],
    's-4.pgm': [netpbm('P5', 15, [5]), [85, 85, 85]],
    't-alpha.bmp': [bmp([0, 100, 255, 128]), [127, 177, 255]],
  };
  const root = await folderOf(
    Object.fromEntries(Object.entries(kinds).map(([name, [file]]) => [`a/${name}`, file])),
  );
  const pictures = await levelsOf(await open(root, { size }));
  for (const [index, [name, [, colour]]] of Object.entries(kinds).entries())
    expect(pictures[index][3][3], name).toEqual(within(colour, name.includes('cmyk') ? 12 : 3));
});

test.each([{}, { fit: 'cover', randomCrop: 1 }])(
  'turns a picture upright by its EXIF tag, with %o',
  async (options) => {
    const whiteLeft = () =>
      paint(16, 16, (_, x) => Array(3).fill(x < 8 ? 255 : 0)).withMetadata({ orientation: 6 });
    const root = await folderOf({ 'a/a.jpg': whiteLeft().jpeg(), 'a/b.png': whiteLeft().png() });
    for (const rows of await levelsOf(await open(root, options)))
      expect([rows[1][1][0], rows[1][14][0], rows[14][1][0]]).toEqual(within([255, 255, 0], 8));
  },
);

/** Red says how far down a pixel is, and green how far across, in 256ths. */
const ramp = (height, width) =>
  paint(height, width, (y, x) => [(256 * y) / height, (256 * x) / width, 255]).png();

test('fit says whether the whole picture or its middle is taken, and values are normalised', async () => {
  const root = await folderOf({ 'a/a.png': ramp(64, 128) });
  const span = async (fit) => {
    const [[row]] = await levelsOf(await open(root, { fit }));
    return [row[0][1], row[15][1]];
  };
  expect([await span('fill'), await span('Cover')]).toEqual([
    within([7, 247], 3),
    within([67, 187], 3),
  ]);
  const { x } = await firstBatch(await open(root, { mean: [0, 0, 0.5], std: 0.25 }));
  expect(x.arraySync()[0][0][0][2]).toBe(2);
});

test('crops, shifts and flips at random, and alike for the same epoch', async () => {
  const copies = async (picture) => {
    const file = await picture.toBuffer();
    return folderOf(Object.fromEntries(range(40).map((index) => [`a/${index}.png`, file])));
  };
  const cropping = await open(await copies(ramp(128, 128)), { randomCrop: 0.25, randomFlip: true });
  const crops = await levelsOf(cropping);
  const spans = crops.map((rows) =>
    [0, 1].map((axis) => (rows[15][15][axis] - rows[0][0][axis]) / 240),
  );
  const areas = spans.map(([down, across]) => down * Math.abs(across));
  expect([Math.min(...areas), Math.max(...areas)]).toEqual(within([0.3, 0.93], 0.08));
  expect(spans.filter(([, across]) => across < 0).length).toEqual(within([20], 9)[0]);
  expect(new Set(crops.map((rows) => rows[0][0][0])).size).toBeGreaterThan(15);
  expect(await levelsOf(cropping)).toEqual(crops);
  expect(await levelsOf(cropping, 1)).not.toEqual(crops);

  const shifted = await levelsOf(await open(await copies(ramp(16, 16)), { randomShift: 1 }));
  const moves = shifted.map((rows) => [8 - rows[8][8][0] / 16, 8 - rows[8][8][1] / 16]);
  expect(new Set(moves.map(String)).size).toBe(9);
  for (const [index, [down, right]] of moves.entries())
    expect(shifted[index][0][0][2]).toBe(down > 0 || right > 0 ? 0 : 255);
});

test('names a damaged picture, one that cannot be read, and a folder with none', async () => {
  const cut = async (picture) => (await picture.toBuffer()).subarray(0, -20);
  const damaged = {
    'cut.jpg': await cut(ramp(16, 16).jpeg()),
    'cut.png': await cut(ramp(16, 16)),
    'cut.bmp': bmp([1, 2, 3]).subarray(0, -20),
    'vast.ppm': 'P6\n60000 60000\n255\n',
    'empty.png': '',
    'page.jpg': '<html>',
  };
  for (const [name, file] of Object.entries(damaged)) {
    const root = await folderOf({ 'a/a.png': dot, [`a/${name}`]: file });
    await expect(firstBatch(await open(root))).rejects.toThrow(
      `cannot read ${join(root, 'a', name)}`,
    );
  }
  await expect(open(await folderOf({ 'a/b.HEIC': 'x' }))).rejects.toThrow(/b\.HEIC.* convert it/);
  await expect(open(await folderOf({ 'a.png': dot }))).rejects.toThrow(/a folder for each class/);
  await expect(open('absent')).rejects.toThrow(/cannot read the folder.*absent/);
});

test('with more workers than libuv has threads, processes decode alike and end with the loader', async () => {
  const decoders = () =>
    readdirSync('/proc/self/task')
      .flatMap(
        (task) => readFileSync(`/proc/self/task/${task}/children`, 'utf8').match(/\d+/g) ?? [],
      )
      .filter((pid) => readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes('decoder-main'));
  const root = await folderOf({
    'a/a.webp': ramp(64, 48).webp(),
    'b/b.png': ramp(20, 90),
    'c/c.jpg': '<html>',
  });
  const options = { batchSize: 2, randomCrop: true, prefetch: 1 };
  const inThreads = await levelsOf(await open(root, options));
  expect(decoders()).toEqual([]);
  const folder = await open(root, { ...options, workers: 5 });
  expect(await levelsOf(folder)).toEqual(inThreads);
  expect(decoders()).toHaveLength(1);
  const second = folder.batchesFrom(1, { epoch: 0, seed: 1, rank: 0, worldSize: 1 }).next();
  await expect(second).rejects.toThrow(/c\.jpg: .*unsupported image format/);
  await folder.close();
  await waitFor('the decoders to end', () => decoders().length === 0);
});

test('folders must agree on class numbers, and checkpoints have the names', async () => {
  const train = await open(
    await folderOf({ 'ant/a.png': dot, 'bee/a.png': dot, 'cat/a.png': dot }),
  );
  const root = await folderOf({ 'ant/a.png': dot, 'cat/a.png': dot });
  const stray = await open(root);
  const refusal =
    /class 1 is 'cat' in the validation data, but 'bee' to the model.* classes: train.classes/;
  await expect(run(linear({ maxIters: 1 }), { train, val: stray })).rejects.toThrow(refusal);

  const val = await open(await folderOf({ 'Cat/a.png': dot, 'ant/a.png': dot }), {
    classes: train.classes,
  });
  expect((await firstBatch(val)).y.arraySync()).toEqual([2, 0]);
  await expect(open(root, { classes: ['ant'] })).rejects.toThrow(/cat' is not one of the classes/);

  const runner = new Runner(
    linear({ maxIters: 1, workDir: scratchDir(), resume: true, quiet: true }),
  );
  const before = tf.memory().numTensors;
  const { workDir, classes } = await runner.run({ train, val });
  expect(tf.memory().numTensors).toBe(before);
  expect(await loadMetadata(await findCheckpoint(workDir))).toEqual({ classes });
  await expect(runner.evaluate(stray)).rejects.toThrow(refusal);
});
