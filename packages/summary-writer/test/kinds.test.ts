import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import fc from 'fast-check';
import { PNG } from 'pngjs';
import { expect, test } from 'vitest';
import { logged, tensorLike } from './support';

const values = async (log) => (await logged(log)).map(({ value }) => value);

test('text, lists and tables', async () => {
  const texts = [
    '\ufeff**bold** 猫',
    '',
    ['a', 'b'],
    [
      ['a', 'b'],
      ['c', 'd'],
    ],
    [],
  ];
  expect(await values((writer) => texts.map((text, step) => writer.text('a', text, step)))).toEqual(
    texts,
  );
  expect(await values((writer) => writer.text('a', [[1, true]], 0))).toEqual([[['1', 'true']]]);
});

test('a histogram counts every finite value once, between finite, rising edges', () =>
  fc.assert(
    fc.asyncProperty(
      fc.oneof(
        fc.float64Array(),
        fc.float32Array({ maxLength: 6000, size: 'max' }),
        fc.int32Array(),
      ),
      async (data) => {
        const [{ buckets }] = await values((writer) => writer.histogram('a', data, 0));
        const finite = [...data].filter(Number.isFinite);
        expect(buckets.reduce((sum, { count }) => sum + count, 0)).toBe(finite.length);
        expect(
          buckets.every(
            ({ left, right }) => Number.isFinite(left) && Number.isFinite(right) && left <= right,
          ),
        ).toBe(true);
        if (finite.length === 0) return;
        expect(buckets[0].left + 0).toBe(Math.min(...finite) + 0);
        expect(buckets.at(-1).right + 0).toBe(Math.max(...finite) + 0);
      },
    ),
  ));

test('histograms of even, constant and empty data', async () => {
  const [even, constant, empty] = await values((writer) => {
    writer.histogram(
      'a',
      [
        [0, 1, Number.NaN],
        [1, 3, 4],
      ],
      0,
      { buckets: 2 },
    );
    writer.histogram('a', new Float32Array(5).fill(2), 1);
    writer.histogram('a', [], 2);
  });
  expect(even.buckets).toEqual([
    { left: 0, right: 2, count: 3 },
    { left: 2, right: 4, count: 2 },
  ]);
  expect(constant.buckets).toEqual([{ left: 2, right: 2, count: 5 }]);
  expect(empty.buckets).toEqual([]);
});

test.each([
  ['floats', [0, 0.5, -1, 1, Number.NaN], 1, [0, 16384, -32768, 32767, 0]],
  ['floats that are too loud', [1, -4], 1, [8192, -32768]],
  ['16-bit PCM', Int16Array.of(-5, 32767), 1, [-5, 32767]],
  ['8-bit PCM', Uint8Array.of(128, 0), 1, [0, -32768]],
  [
    'stereo frames',
    [
      [0.5, 0],
      [0, -0.5],
    ],
    2,
    [16384, 0, 0, -16384],
  ],
  ['stereo channels', [Array(9).fill(0.5), Array(9).fill(0)], 2, Array(9).fill([16384, 0]).flat()],
  ['nothing', [], 1, []],
])('audio from %s', async (_, samples, channels, pcm) => {
  const [{ files }] = await values((writer) => writer.audio('a', samples, 0, { sampleRate: 8000 }));
  const wav = Buffer.from(files[0]);
  expect([wav.readUInt16LE(22), wav.readUInt32LE(24)]).toEqual([channels, 8000]);
  expect([...new Int16Array(new Uint8Array(wav.subarray(44)).buffer)]).toEqual(pcm);
});

test('a PR curve agrees with counting at each threshold', () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.tuple(fc.boolean(), fc.integer({ min: 0, max: 64 }), fc.nat(3))),
      fc.nat(4),
      async (samples, missed) => {
        const [labels, scores, weights] = [0, 1, 2].map((i) => samples.map((sample) => sample[i]));
        const input = { labels, predictions: scores.map((score) => score / 64), weights, missed };
        const [curve] = await values((writer) => writer.prCurve('a', input, 0, { thresholds: 9 }));
        for (let t = 0; t < 9; t++) {
          const count = (label, above) =>
            samples.reduce(
              (sum, [l, s, w]) => sum + (l === label && s >= 8 * t === above ? w : 0),
              0,
            );
          const [tp, fp, tn, fn] = [
            count(true, true),
            count(false, true),
            count(false, false),
            count(true, false) + missed,
          ];
          expect(Object.values(curve).map((row) => row[t])).toEqual([
            tp,
            fp,
            tn,
            fn,
            Math.fround(tp / (tp + fp) || 0),
            Math.fround(tp / (tp + fn) || 0),
          ]);
        }
      },
    ),
    { numRuns: 30 },
  ));

test('hyperparameters are flattened', async () => {
  const given = {
    lr: 0,
    adam: { beta: 0.9, nesterov: false },
    sizes: [1, 2],
    seed: 3n,
    clip: 1 / 0,
    name: '',
    no: undefined,
  };
  expect(await values((writer) => writer.hparams(given))).toEqual([
    {
      lr: 0,
      'adam.beta': 0.9,
      'adam.nesterov': false,
      sizes: '[ 1, 2 ]',
      seed: 3,
      clip: 'Infinity',
      name: '',
    },
  ]);
});

test('no tag or label breaks out of the embedding files, and a repeat hides nothing', async () => {
  const parent = scratchDir();
  const logDir = join(parent, 'run');
  const tag = '../../x"\n} tfevents 猫';
  const vectors = tensorLike(Float32Array.of(1, 2, 3, 4, 5, 0.1), [3, 2]);
  const images = { data: new Uint8Array(3 * 4 * 2), shape: [3, 4, 2] };
  await logged(
    (writer) => writer.embedding(tag, vectors, 1, { labels: ['a\tb', '', 'c\r\nd'], images }),
    { logDir },
  );
  await logged(
    (writer) =>
      writer.embedding(tag, vectors, 1, {
        labels: { n: Int32Array.of(1, 2, 3), 'x\ty': [true, false, true] },
      }),
    { logDir },
  );

  const config = readFileSync(join(logDir, 'projector_config.pbtxt'), 'utf8');
  const fields = (name) =>
    [...config.matchAll(new RegExp(`${name}: "(.*?)"`, 'g'))].map((match) => match[1]);
  const files = (name) => fields(name).map((path) => readFileSync(join(logDir, path)));
  expect(readdirSync(parent)).toEqual(['run']);
  expect(new Set(fields('tensor_name')).size).toBe(2);
  expect(String(files('tensor_path')[0]).trim().split(/\s/).map(Math.fround)).toEqual([
    ...vectors.dataSync(),
  ]);
  expect(files('metadata_path').map(String)).toEqual([
    'a b\n(blank)\nc  d\n',
    'n\tx y\n1\ttrue\n2\tfalse\n3\ttrue\n',
  ]);
  expect(PNG.sync.read(files('image_path')[0])).toMatchObject({ width: 8, height: 8 });
});

test('the bytes of a WAV file are not taken for samples', () =>
  expect(logged((writer) => writer.audio('a', Buffer.from('RIFF....WAVEfmt '), 0))).rejects.toThrow(
    'not the bytes of a WAV file',
  ));

test('a hyperparameter may be a tensor of one value', async () => {
  const rate = tensorLike(Float32Array.of(0.5), []);
  const [event] = await logged((writer) => writer.hparams({ rate }));
  expect(event.value).toEqual({ rate: 0.5 });
});
