import { GifReader } from 'omggif';
import { PNG } from 'pngjs';
import { expect, test } from 'vitest';
import { logged } from './support';

/** Each frame's RGBA bytes as a decoder plays them. */
async function played(frames, options) {
  const [event] = await logged((writer) => writer.video('a', frames, 0, options));
  const gif = new GifReader(event.value.files[0]);
  return Array.from({ length: gif.numFrames() }, (_, frame) => {
    const rgba = new Uint8Array(gif.width * gif.height * 4);
    gif.decodeAndBlitFrameRGBA(frame, rgba);
    return [...rgba];
  });
}

const png = (...data) => PNG.sync.write({ width: data.length / 4, height: 1, data });
const RED = [255, 0, 0, 255];
const GREY = [9, 9, 9, 255];

test('frames of one pixel play, in grey and in colour', async () => {
  expect(await played({ data: Uint8Array.of(9), shape: [1, 1, 1] })).toEqual([GREY]);
  const colors = { data: Uint8Array.of(255, 0, 0, 9, 9, 9), shape: [2, 1, 1, 3] };
  expect(await played(colors)).toEqual([RED, GREY]);
});

test('what is transparent shows white through it', async () => {
  const data = Uint8Array.of(0, 0, 0, 0, 0, 0, 0, 155, ...RED);
  expect(await played([{ data, width: 3, height: 1 }])).toEqual([
    [255, 255, 255, 255, 100, 100, 100, 255, ...RED],
  ]);
});

test('a ball of one pixel keeps its colour', async () => {
  const data = new Uint8Array(4 * 200 * 200 * 3).fill(9);
  for (let frame = 0; frame < 4; frame++) data.set([255, 0, 0], 3 * (frame * 40_000 + 77));
  const frames = await played({ data, shape: [4, 200, 200, 3] });
  expect(frames.map((rgba) => rgba.slice(4 * 76, 4 * 78))).toEqual(
    Array(4).fill([...GREY, ...RED]),
  );
});

test('frames may be files, of one size', async () => {
  const pixel = { data: Uint8Array.of(9), shape: [1, 1] };
  const frames = [pixel, png(...RED), new Uint8Array(png(...GREY)).buffer];
  expect(await played(frames)).toEqual([GREY, RED, GREY]);
  await expect(played([png(...RED), png(...RED, ...RED)])).rejects.toThrow(
    /frames must be of one size, got .*1×1.*1×2/,
  );
});
