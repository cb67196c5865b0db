import type { SummaryWriter } from '@pkg/summary-writer';
import { normals, photograph } from '../../inputs.js';

/** One kind of call. `bench/peers/writers.py` does the same work under the same name. */
export interface Workload {
  /** Calls in a run of ours, and in a peer's. */
  calls: [ours: number, peers: number];
  /** Calls that fit below the pending cap, for timing the caller alone. */
  burst: number;
  /** The flat data that all contenders log, if any. */
  data?: () => Float32Array | Uint8Array;
  shape?: number[];
  log: (writer: SummaryWriter, step: number, input: Input) => void;
}

export interface Input {
  data: Float32Array | Uint8Array;
  shape: number[];
}

export const tagsOf = (count: number): string[] =>
  Array.from({ length: count }, (_, i) => `group/metric_${i}`);
const MANY_TAGS = tagsOf(10_000);
const TEN = Object.fromEntries(tagsOf(10).map((tag, i) => [tag, i / 10]));
const BOXES = Array.from({ length: 20 }, (_, i) => ({
  box: [20 * i, 15 * i, 20 * i + 90, 15 * i + 120],
  caption: `class ${i}`,
}));
const LABELS = Uint8Array.from({ length: 100_000 }, (_, i) => i % 2);
const WORDS = tagsOf(2000);
const FACES = Int32Array.from({ length: 60_000 }, (_, i) => i % 10_000);

function image(side: number, calls: Workload['calls'], burst: number): Workload {
  const data = (): Uint8Array => photograph(side, side);
  return {
    calls,
    burst,
    data,
    shape: [side, side, 3],
    log: (writer, step, input) => writer.image('image', input, step),
  };
}

function floats(
  shape: number[],
  map = (value: number): number => value,
): Pick<Workload, 'data' | 'shape'> {
  return {
    shape,
    data: () =>
      normals(
        shape.reduce((a, b) => a * b),
        'floats',
      ).map(map),
  };
}

const squash = (value: number): number => 1 / (1 + Math.exp(-value));
const histogram: Workload['log'] = (writer, step, { data }) =>
  writer.histogram('weights', data, step);

export const WORKLOADS: Record<string, Workload> = {
  scalar: {
    calls: [3_000_000, 15_000],
    burst: 100_000,
    log: (writer, step) => writer.scalar('loss', 1 / (step + 1), step),
  },
  'ten scalars': {
    calls: [600_000, 1500],
    burst: 10_000,
    log: (writer, step) => writer.scalars(TEN, step),
  },
  '10,000 tags': {
    calls: [100, 2],
    burst: 10,
    log(writer, step) {
      for (const tag of MANY_TAGS) writer.scalar(tag, 0.5, step);
    },
  },
  text: {
    calls: [50_000, 10_000],
    burst: 2000,
    log: (writer, step) => writer.text('notes', 'The loss went down again.', step),
  },
  'image 28²': image(28, [10_000, 2000], 2000),
  'image 512²': image(512, [400, 30], 50),
  'image 4096²': image(4096, [6, 1], 3),
  'image 300² float CHW': {
    ...floats([3, 300, 300], squash),
    calls: [400, 60],
    burst: 50,
    log: (writer, step, input) => writer.image('image', input, step),
  },
  'grid of 64 × 32²': {
    ...image(256, [1000, 100], 100),
    shape: [64, 32, 32, 3],
    log: (writer, step, input) => writer.images('grid', input, step),
  },
  'image 512², 20 boxes': {
    ...image(512, [300, 20], 50),
    log: (writer, step, input) => writer.image('boxes', input, step, { boxes: BOXES }),
  },
  'video 16 × 128²': {
    ...image(512, [60, 5], 20),
    shape: [16, 128, 128, 3],
    log: (writer, step, input) => writer.video('video', input, step),
  },
  'histogram 100': { ...floats([100]), calls: [30_000, 2000], burst: 2000, log: histogram },
  'histogram 1 M': { ...floats([1_000_000]), calls: [1000, 60], burst: 20, log: histogram },
  'audio 10 s': {
    ...floats([441_000], Math.tanh),
    calls: [500, 60],
    burst: 50,
    log: (writer, step, { data }) => writer.audio('sound', data, step),
  },
  'PR curve 100 k': {
    ...floats([100_000], squash),
    calls: [2000, 100],
    burst: 100,
    log: (writer, step, { data }) =>
      writer.prCurve('pr', { labels: LABELS, predictions: data }, step),
  },
  'mesh 10 k': {
    ...floats([1, 10_000, 3]),
    calls: [1000, 20],
    burst: 100,
    log: (writer, step, vertices) => writer.mesh('mesh', { vertices, faces: FACES }, step),
  },
  'embedding 2,000 × 128': {
    ...floats([2000, 128]),
    calls: [40, 5],
    burst: 10,
    log: (writer, step, input) => writer.embedding('words', input, step, { labels: WORDS }),
  },
  hparams: {
    calls: [20_000, 500],
    burst: 2000,
    log: (writer) => writer.hparams({ rate: 0.01, layers: 4, optimizer: 'adam' }),
  },
  layout: {
    calls: [20_000, 5000],
    burst: 2000,
    log: (writer) =>
      writer.layout([{ title: 'Loss', charts: [{ title: 'All', tags: ['train', 'val'] }] }]),
  },
};
