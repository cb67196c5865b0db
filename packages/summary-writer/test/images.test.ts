import fc from 'fast-check';
import jpeg from 'jpeg-js';
import { PNG } from 'pngjs';
import { expect, test } from 'vitest';
import { decoded, logged, RENDERERS, tensorLike } from './support';

async function shown(image, options) {
  const [event] = await logged((writer) => writer.image('a', image, 0, options));
  return decoded(event);
}

const row = (data) => ({ data, shape: [1, data.length] });
const black = (height, width) => ({ data: new Uint8Array(height * width), shape: [height, width] });

test('every layout, channel count and number type is lossless', () => {
  const side = fc.integer({ min: 5, max: 120 });
  const Type = fc.constantFrom(
    Uint8Array,
    Uint8ClampedArray,
    Int16Array,
    Uint32Array,
    Float32Array,
    Float64Array,
  );
  return fc.assert(
    fc.asyncProperty(
      side,
      side,
      fc.constantFrom(1, 3, 4),
      fc.boolean(),
      Type,
      async (height, width, channels, first, Type) => {
        const level = (pixel, channel) => (pixel * 7 + channel * 91) % 256;
        const pixels = height * width;
        // A view into a larger buffer.
        const data = new Type(pixels * channels + 16).subarray(8, -8);
        for (let i = 0; i < data.length; i++) {
          const value = first
            ? level(i % pixels, Math.floor(i / pixels))
            : level(Math.floor(i / channels), i % channels);
          data[i] = Type.name.startsWith('Float') ? value / 255 : value;
        }
        const image = await shown({
          data,
          shape: first ? [channels, height, width] : [height, width, channels],
        });
        const expected = Buffer.alloc(4 * pixels).map((_, i) =>
          i % 4 === 3 && channels < 4 ? 255 : level(i >> 2, channels === 1 ? 0 : i % 4),
        );
        expect([image.height, image.width, image.data.equals(expected)]).toEqual([
          height,
          width,
          true,
        ]);
      },
    ),
    { numRuns: 40 },
  );
});

test.each([
  ['floats from 0 to 1', row(Float32Array.of(0, 0.2, 0.6)), [0, 51, 153]],
  ['floats from 0 to 255', row(Float32Array.of(3, 128, 200)), [3, 128, 200]],
  ['floats from -1 to 1', row(Float32Array.of(-1, -0.6, 0.6)), [0, 51, 204]],
  ['floats a little over 1', row(Float32Array.of(0, 0.25, 1.25)), [0, 51, 255]],
  ['standardised floats', row(Float32Array.of(-2, -1, 3)), [0, 51, 255]],
  ['a constant past every range', row(Float32Array.of(1000, 1000)), [128, 128]],
  ['NaN and infinities', row(Float32Array.of(Number.NaN, 1 / 0, -1 / 0, 0.2)), [0, 255, 0, 51]],
  ['16-bit integers', row(Uint16Array.of(0, 1000, 5000)), [0, 51, 255]],
  ['64-bit integers', row(BigInt64Array.of(0n, 1n, 9n)), [0, 1, 9]],
  ['a Buffer', row(Buffer.from([1, 2, 3])), [1, 2, 3]],
  [
    'nested numbers',
    [
      [0, 100],
      [200, 255],
    ],
    [0, 100, 200, 255],
  ],
  ['nested booleans', [[true, false]], [255, 0]],
  ['rows of typed arrays', [Uint8Array.of(1, 2), Uint8Array.of(3, 4)], [1, 2, 3, 4]],
  ['a boolean tensor', tensorLike(Uint8Array.of(0, 1), [1, 2], 'bool'), [0, 255]],
  ['a batch of one', tensorLike(Int32Array.of(5, 6), [1, 1, 2, 1], 'int32'), [5, 6]],
  ['ImageData', { data: Uint8ClampedArray.of(9, 8, 7, 255), width: 1, height: 1 }, [9]],
])('shows %s', async (_, image, reds) => {
  expect((await shown(image)).reds).toEqual(reds);
});

test('options pin the range and the layout', async () => {
  expect((await shown(row(Uint8Array.of(0, 2, 20)), { range: [0, 10] })).reds).toEqual([
    0, 51, 255,
  ]);
  const image = await shown({ data: new Uint8Array(24), shape: [3, 2, 4] }, { layout: 'chw' });
  expect([image.height, image.width]).toEqual([2, 4]);
});

test('empty images are one clear pixel', async () => {
  const events = await logged((writer) => {
    writer.image('a', { data: [], shape: [0, 5, 3] }, 0);
    writer.images('a', [], 1);
    writer.video('a', [], 2);
  });
  expect(events.map((event) => [...decoded(event).data])).toEqual(Array(3).fill([0, 0, 0, 0]));
});

test.each([8, 600])(
  'the caller may reuse or dispose its %i-pixel-wide data at once',
  async (side) => {
    const tensor = tensorLike(new Float32Array(side * side).fill(0.2), [side, side]);
    const [event] = await logged((writer) => {
      writer.image('a', tensor, 0);
      tensor.dispose();
    });
    expect(tensor.dataSync().length).toBe(side * side);
    expect(new Set(decoded(event).reds)).toEqual(new Set([51]));
  },
);

const bitmap = { width: 16, height: 8, data: Buffer.alloc(16 * 8 * 4, 255) };

test.each([
  ['PNG', PNG.sync.write(bitmap)],
  ['JPEG', jpeg.encode(bitmap, 90).data],
])('a %s file is kept as it is, and decoded only to draw on it', async (_, file) => {
  const [plain, boxed] = await logged((writer) => {
    writer.image('a', file, 0);
    writer.image('a', file, 1, { boxes: [{ box: [0, 0, 3, 3], color: [255, 0, 0] }] });
  });
  expect(plain.value).toEqual({ width: 16, height: 8, files: [file] });
  expect([decoded(boxed).at(0, 0), decoded(boxed).at(150, 300)]).toEqual([
    [255, 0, 0, 255],
    [255, 255, 255, 255],
  ]);
});

test('a batch becomes a grid, or a card each', async () => {
  const batch = { data: Uint8Array.of(10, 20, 30), shape: [3, 1, 1] };
  const [square, wide, cards, mixed] = await logged((writer) => {
    writer.images('a', batch, 0);
    writer.images('a', batch, 1, { columns: 5 });
    writer.images('a', batch, 2, { grid: false });
    writer.images('a', [black(2, 1), { data: Uint8Array.of(1, 2, 3), shape: [1, 1, 3] }], 3);
  });
  expect(
    [
      [0, 0],
      [0, 3],
      [3, 0],
      [3, 3],
    ].map(([y, x]) => decoded(square).at(y, x)[0]),
  ).toEqual([10, 20, 30, 255]);
  expect(decoded(wide).reds).toEqual([10, 255, 255, 20, 255, 255, 30]);
  expect([0, 1, 2].map((i) => decoded(cards, i).reds[0])).toEqual([10, 20, 30]);
  expect([decoded(mixed).at(1, 0), decoded(mixed).at(0, 3)]).toEqual([
    [0, 0, 0, 255],
    [1, 2, 3, 255],
  ]);
});

test('a picture with no boxes is enlarged like those that have some', async () => {
  const image = { data: new Uint8Array(32 * 32).fill(9), shape: [32, 32] };
  const boxed = { image, boxes: [{ box: [0, 0, 3, 3] }] };
  const [grid, empty, plain] = await logged((writer) => {
    writer.images('grid', [boxed, image, { image, boxes: [] }], 0, { columns: 3 });
    writer.image('empty', image, 0, { boxes: [] });
    writer.image('plain', image, 0);
    const many = [boxed, ...Array(2000).fill(image)];
    expect(() => writer.images('many', many, 0)).toThrow('pixels is past the limit');
  });
  expect([641, 963].map((x) => decoded(grid).at(319, x)[0])).toEqual([9, 9]);
  expect([empty.value.width, plain.value.width]).toEqual([320, 32]);
});

test('a caption is drawn whole wherever its box is', async () => {
  const inkOf = async (box) => {
    const grey = { data: new Uint8Array(400 * 400).fill(99), shape: [400, 400] };
    const image = await shown(grey, {
      boxes: [{ box, caption: 'zebra 97%', color: [255, 255, 255] }],
    });
    return image.reds.filter((red) => red === 0).length;
  };
  const ink = await inkOf([100, 100, 200, 200]);
  expect(ink).toBeGreaterThan(80);
  for (const box of [
    [0, 0, 5, 5],
    [395, 395, 500, 500],
    [-50, 390, 20, 399],
    [200, 200, 100, 100],
  ]) {
    expect(await inkOf(box)).toBe(ink);
  }
  expect(await inkOf([Number.NaN, 0, 5, 5])).toBe(0);
  expect(await inkOf([500, 500, 600, 600])).toBe(0);
});

test('renderers run on a copy of the data, and their pictures are logged in call order', async () => {
  const pixels = tensorLike(new Float32Array(200 * 200).fill(0.2), [200, 200]);
  const events = await logged((writer) => {
    for (let step = 0; step < 6; step++) {
      const data = { level: step, delayMs: step % 2 ? 0 : 40 };
      writer.render('a', { module: RENDERERS, export: 'slow', data }, step);
    }
    writer.render('a', { module: RENDERERS.pathname, data: { pixels } }, 6);
    pixels.dispose();
    writer.render('a', { module: RENDERERS.href, export: 'pair' }, 7);
  });
  expect(events.map((event) => decoded(event).reds[0])).toEqual([0, 1, 2, 3, 4, 5, 51, 10]);
  expect(decoded(events[7]).reds).toEqual([10, 255, 255, 20]);
});

test("a renderer's data is copied out of class instances and Maps too", async () => {
  const pixels = tensorLike(Float32Array.of(0.2), [1, 1]);
  class Scene {
    byName = new Map([['pixels', pixels]]);
  }
  const [event] = await logged((writer) => {
    writer.render('a', { module: RENDERERS, export: 'fromMap', data: new Scene() }, 0);
    pixels.dispose();
  });
  expect(decoded(event).reds).toEqual([51]);
});

test('a file may come as an ArrayBuffer', async () => {
  const file = PNG.sync.write({ width: 1, height: 1, data: [1, 2, 3, 255] });
  expect((await shown(new Uint8Array(file).buffer)).at(0, 0)).toEqual([1, 2, 3, 255]);
});
