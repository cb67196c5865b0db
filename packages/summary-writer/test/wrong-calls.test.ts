import { scratchDir } from '@pkg/harness';
import { expect, test } from 'vitest';
import { SummaryWriter } from '../dist/index.js';
import { logged, RENDERERS } from './support';

const cycle = { list: [] };
cycle.list.push(cycle, cycle);
const huge = { shape: [20_000, 20_000], dataSync: () => expect.unreachable() };
const disposed = {
  shape: [1],
  dataSync() {
    throw new Error('Tensor is disposed.');
  },
};

test.each([
  [
    (w) => w.scalar('a', '1', 0),
    "scalar 'a': the value must be a number, a boolean or a tensor of one number, got '1'",
  ],
  [
    (w) => w.scalar('a', 1),
    "scalar 'a': the step must be a whole number below 2^53, got undefined",
  ],
  [(w) => w.scalar('a', 1, 0.5), 'the step must be a whole number below 2^53, got 0.5'],
  [(w) => w.scalar('a', 1, 2n ** 60n), 'the step must be a whole number below 2^53'],
  [(w) => w.scalar('', 1, 0), 'the tag must be a non-empty string'],
  [(w) => w.scalar('x'.repeat(4097), 1, 0), '4097 characters in the tag is past the limit of 4096'],
  [(w) => w.scalar('a\x1b[2J', null, 0), "scalar 'a\\x1B[2J'"],
  [(w) => w.scalar('a', disposed, 0), "scalar 'a': Tensor is disposed."],
  [
    (w) => w.scalar('a', 1, 0, { walltime: 1 }),
    "unknown option 'walltime'; the options are wallTime, description",
  ],
  [(w) => w.scalar('a', 1, 0, { wallTime: Date.now() }), 'seconds (not milliseconds)'],
  [(w) => w.scalars([1], 0), 'the values must be an object of names and values'],
  [(w) => w.text('a', {}, 0), "text 'a': the text must be a string"],
  [(w) => w.text('a', [['x'], ['x', 'y']], 0), 'each row of the table must be 1 cells long'],
  [
    (w) => w.image('a', { data: [1, 2, 3], shape: [2, 2] }, 0),
    "image 'a': the length of the image must be 4 for the shape [2, 2], got 3",
  ],
  [
    (w) => w.image('a', { data: new Uint8Array(50), shape: [5, 5, 2] }, 0),
    'HW, HWC or CHW with 1, 3 or 4 channels, got [ 5, 5, 2 ]',
  ],
  [
    (w) => w.image('a', [[1, 2], [3]], 0),
    'each part of the image must be of the shape [2], got [ 3 ]',
  ],
  [(w) => w.image('a', new Uint8Array(12), 0), 'a PNG or JPEG file, or pixels as { data, shape }'],
  [(w) => w.image('a', huge, 0), '400000000 values is past the limit of 134217728'],
  [
    (w) => w.image('a', [[1]], 0, { boxes: [{ box: [1, 2] }] }),
    'boxes.0.box must be [y1, x1, y2, x2]',
  ],
  [(w) => w.image('a', [[1]], 0, { range: [1, 1] }), 'range must be [black, white]'],
  [(w) => w.histogram('a', [1, 'x'], 0), "histogram 'a': the values must be numbers"],
  [
    (w) => w.audio('a', { data: new Float32Array(81), shape: [9, 9] }, 0),
    'at most 8 channels, got [ 9, 9 ]',
  ],
  [
    (w) => w.prCurve('a', { labels: [1], predictions: [3.5] }, 0),
    'prediction 0 must be a probability from 0 to 1, got 3.5',
  ],
  [
    (w) => w.prCurve('a', { labels: [1, 0], predictions: [1] }, 0),
    'the number of labels must be 1',
  ],
  [
    (w) => w.mesh('a', { vertices: [0, 0, 0], faces: [0, 0, 1] }, 0),
    'the index of one of the 1 vertices, got 1',
  ],
  [(w) => w.embedding('a', [[1], [2]], 0, { labels: ['x'] }), 'the number of labels must be 2'],
  [
    (w) => w.graph([{ name: 'a', op: 'A', inputs: ['b'] }]),
    "graph: each input of 'a' must be a node's name, got 'b'",
  ],
  [
    (w) => w.layout([{ title: 'a', charts: [{ title: 'b' }] }]),
    'categories.0.charts.0 must be { title, tags } or',
  ],
  [(w) => w.render('a', { module: './draw.js' }, 0), 'module must be a URL or an absolute path'],
  [(w) => w.render('a', { module: RENDERERS, data: cycle }, 0), 'with no cycle'],
  [
    (w) => w.render('a', { module: RENDERERS, data: [new Uint8Array(1e6), () => {}] }, 0),
    'could not be cloned',
  ],
  ...['..', 'a/../../b', '/tmp/x', 'C:\\x', 'a\\..\\..', '', 'my.tfevents'].map((name) => [
    (w) => w.child(name),
    'a path below the log directory',
  ]),
])('wrong call %# throws, and the writer goes on', async (call, message) => {
  const events = await logged((writer) => {
    expect(() => call(writer)).toThrow(message);
    writer.scalar('next', 1, 0);
  });
  expect(events.map(({ tag }) => tag)).toEqual(['next']);
});

test('a tag keeps its kind, since TensorBoard would hide any other', () =>
  logged((writer) => {
    writer.scalar('a', 1, 0);
    expect(() => writer.histogram('a', [1], 1)).toThrow(
      "histogram 'a': the kind of data must be scalar, as before under this tag",
    );
  }));

test.each([
  [{ logdir: 'a' }, "unknown option 'logdir'"],
  [{ logDir: '' }, 'logDir must be a path'],
  [{ logDir: 's3://bucket/run' }, 'a local path (the mirror option reaches S3)'],
  [
    { logDir: scratchDir(), mirror: 's3://bucket/run' },
    'mirror must be a mirror, such as s3Mirror(',
  ],
  [
    { logDir: scratchDir(), flushIntervalMs: -1 },
    'flushIntervalMs must be a whole number of at least 0',
  ],
])('refuses wrong options %#', (options, message) => {
  expect(() => new SummaryWriter(options)).toThrow(message);
});
