// Logs something to every dashboard, with no TensorFlow.js: `node examples/dist/dashboards/main.js [DIR]`.
import { SummaryWriter } from '@pkg/summary-writer';

const writer = new SummaryWriter({ logDir: process.argv[2] ?? 'runs/dashboards' });
const range = (length: number): number[] => Array.from({ length }, (_, i) => i);

/** Coloured waves that move with the phase. */
function waves(side: number, phase: number): { data: number[]; shape: number[] } {
  const data = range(side * side * 3).map((i) => {
    const [y, x, channel] = [Math.floor(i / 3 / side), Math.floor(i / 3) % side, i % 3];
    return 0.5 + 0.5 * Math.sin((6 * (x + channel * y)) / side + phase);
  });
  return { data, shape: [side, side, 3] };
}

writer.hparams({ rate: 0.01, optimizer: { name: 'adam', amsgrad: false } });
writer.graph([
  { name: 'input', op: 'InputLayer', outputShapes: [[null, 4]] },
  {
    name: 'hidden',
    op: 'Dense',
    inputs: ['input'],
    outputShapes: [[null, 4]],
    attributes: { units: 4 },
  },
  { name: 'sum', op: 'Add', inputs: ['input', 'hidden'], outputShapes: [[null, 4]] },
]);
writer.layout([
  {
    title: 'Loss',
    charts: [
      { title: 'All', tags: ['loss', /loss\/.*/] },
      { title: 'Band', margin: { value: 'loss', lower: 'loss/low', upper: 'loss/high' } },
    ],
  },
]);

for (const step of range(10)) {
  const loss = 1 / (step + 1);
  writer.scalar('loss', loss, step, { description: 'One over the *step*.' });
  writer.scalars({ 'loss/low': 0.8 * loss, 'loss/high': 1.2 * loss }, step);
  writer.child('val').scalar('loss', loss + 0.1, step);
  writer.histogram(
    'weights',
    range(5000).map((i) => Math.sin(i) * Math.sin(7 * i * i) * (step + 1)),
    step,
    { description: 'They spread.' },
  );
}

writer.text('notes', '**Markdown**, in any script: 猫', 0);
writer.text(
  'table',
  [
    ['class', 'recall'],
    ['cat', 0.9],
  ],
  0,
);
writer.image('image', waves(96, 0), 0, { description: 'Waves.' });
writer.image('boxes', waves(64, 0), 0, {
  boxes: [
    { box: [0, 0, 30, 30], caption: 'zèbre 97%', color: 1 },
    { box: [30, 45, 60, 63], caption: 'traffic light 81%', color: 2 },
  ],
});
const frames = range(6).map((phase) => waves(48, phase));
writer.images('grid', frames, 0);
writer.images('batch', frames.slice(0, 2), 0, { grid: false });
writer.video('video', frames, 0, { fps: 5 });
writer.audio(
  'tone',
  range(8000).map((i) => 0.5 * Math.sin((2 * Math.PI * 440 * i) / 8000)),
  0,
  { sampleRate: 8000 },
);

const labels = range(200).map((i) => i % 2);
writer.prCurve(
  'pr',
  { labels, predictions: labels.map((label, i) => 0.3 * label + 0.7 * Math.sin(i) ** 2) },
  0,
);
writer.mesh(
  'tetrahedron',
  {
    vertices: [
      [1, 1, 1],
      [-1, -1, 1],
      [1, -1, -1],
      [-1, 1, -1],
    ],
    faces: [
      [0, 2, 3],
      [0, 3, 1],
      [0, 1, 2],
      [1, 3, 2],
    ],
    colors: [
      [255, 0, 0],
      [0, 255, 0],
      [0, 0, 255],
      [255, 0, 255],
    ],
  },
  0,
);
writer.embedding(
  'spiral "猫"',
  range(40).map((i) => [Math.cos(i / 3), Math.sin(i / 3), i / 20, 0]),
  0,
  {
    labels: { index: range(40), side: range(40).map((i) => (i < 20 ? 'low' : 'high')) },
    images: range(40).map((i) => waves(16, i / 3)),
  },
);

writer.outcome('success');
await writer.close();
console.log(`tensorboard --logdir ${writer.logDir}`);
