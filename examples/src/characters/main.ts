// Trains a transformer to write lines of text, one character at a time. This is what
// `npm run example:characters` runs.
import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { printable, shellQuote } from '@pkg/shared/text';
import {
  CheckpointHook,
  CosineLrHook,
  dataLoader,
  findCheckpoint,
  loadMetadata,
  loadWeights,
  Runner,
  TensorBoardHook,
  TextLoggerHook,
  useBackend,
  withSeed,
} from '@pkg/trainer';
import * as tf from '@tensorflow/tfjs';
import { Command } from 'commander';
import { CONTEXT, Transformer } from './model.js';

const flags = new Command('npm run example:characters --')
  .description(
    'Trains a character-level transformer, and prints its perplexity and some of its text.',
  )
  .option('--text <file>', "the text to learn (default: this project's manual)")
  .option('--max-iters <n>', 'the number of batches to train on', Number, 2000)
  .option('--work-dir <dir>', 'the folder for logs and checkpoints (default: a new one in runs/)')
  .parse()
  .opts<{ text?: string; maxIters: number; workDir?: string }>();

// npm runs scripts in the root of the checkout, and says where it was called from.
const given = (path?: string): string | undefined =>
  path && resolve(process.env.INIT_CWD ?? '', path);
const manual = new URL('../../../docs/', import.meta.url);
const pages = readdirSync(manual).filter((name) => name.endsWith('.md'));
const files = flags.text
  ? [given(flags.text) as string]
  : pages.map((name) => new URL(name, manual));
const text = files.map((file) => readFileSync(file, 'utf8')).join('\n');
// Code and tables are left out.
const prose = text.replace(/^```[\s\S]*?^```|^\|.*/gm, '');
const lines = prose.match(new RegExp(`\\S.{0,${CONTEXT - 2}}(?!\\S)`, 'gu')) ?? [];
const vocabulary = [...new Set(`\n${lines.join('')}`)].sort();

const [train, val] = await Promise.all(
  [true, false].map((isTraining) =>
    dataLoader(new URL('./lines.js', import.meta.url), {
      data: { vocabulary, lines: lines.filter((_, index) => index % 10 > 0 === isTraining) },
      batchSize: 16,
      shuffle: isTraining,
      pad: { x: 0, y: -1 },
    }),
  ),
);

await useBackend();
const model = withSeed(1, () => new Transformer(vocabulary.length));
const { workDir } = await new Runner({
  variables: model.variables,
  optimizer: tf.train.adam(5e-3),
  loss: ({ x, y, yLength }) => {
    // Padding has the target -1, whose one-hot row is all zeros.
    const likelihoods = tf.logSoftmax(model.logits(x)).mul(tf.oneHot(y, vocabulary.length));
    const tokens = yLength.sum();
    const loss = likelihoods.sum().neg().div(tokens);
    return { loss, perplexity: loss.exp(), batchWeight: tokens };
  },
  maxIters: flags.maxIters,
  valAtStart: true,
  valEveryIters: 250,
  metadata: { vocabulary },
  workDir: given(flags.workDir),
  seed: 1,
  hooks: [
    new CosineLrHook({ warmupIters: 10 }),
    new CheckpointHook({ everyIters: 500, monitor: 'perplexity' }),
    new TextLoggerHook({ interval: 250 }),
    new TensorBoardHook(),
  ],
}).run({ train, val });

// From here on, the checkpoint is all that is needed.
const best = await findCheckpoint(workDir, 'best');
const { vocabulary: characters } = await loadMetadata<{ vocabulary: string[] }>(best);
const writer = new Transformer(characters.length);
await loadWeights(writer.variables, best, { strict: true });

const LINES = 4;
const tokens = tf.buffer([LINES, CONTEXT], 'int32');
for (let line = 0; line < LINES; line++) tokens.set(characters.indexOf('\n'), line, 0);
for (let place = 1; place < CONTEXT; place++) {
  const drawn = tf.tidy(() => {
    const logits = writer.logits(tokens.toTensor()).slice([0, place - 1], [-1, 1]);
    return tf.multinomial(logits.reshape([LINES, -1]).mul<tf.Tensor2D>(2), 1, place);
  });
  for (const [line, token] of (await drawn.data()).entries()) tokens.set(token, line, place);
  drawn.dispose();
}
console.log();
for (const row of (await tokens.toTensor().array()) as number[][]) {
  const [, line] = row
    .map((token) => characters[token])
    .join('')
    .split('\n');
  console.log(`> ${printable(line)}`);
}
console.log(`\ntensorboard --logdir ${shellQuote(workDir)}`);
