import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Runner } from '../../dist/index.js';
import { linear, read, run } from '../fixtures.ts';

/** A step on one sentence, whose values stand for the losses of its tokens. */
function sentences(weigh, options) {
  const settings = linear(options);
  const loss = ({ x }) => {
    const loss = x.sum().div(Math.max(1, x.size)).mul(settings.variables.w);
    return { loss, perplexity: loss.exp(), batchWeight: weigh(x.size) };
  };
  return { ...settings, loss, quiet: true };
}

const batchesOf = (losses) =>
  losses.map((tokens) => ({ x: tf.tensor([tokens], [1, tokens.length]) }));
const WEIGHERS = { 'a number': (count) => count, 'a tensor': (count) => tf.scalar(count, 'int32') };

test.each(Object.keys(WEIGHERS))(
  'with %s for a weight, loss and perplexity are those of all tokens',
  async (kind) => {
    const sentence = fc.array(fc.integer({ min: 0, max: 9 }), { maxLength: 6 });
    await fc.assert(
      fc.asyncProperty(fc.array(sentence), async (some) => {
        const losses = [...some, [1]];
        const mean = losses.flat().reduce((a, b) => a + b) / losses.flat().length;
        const { loss, perplexity, ...rest } = await new Runner(sentences(WEIGHERS[kind])).evaluate(
          batchesOf(losses),
        );
        expect([loss, Math.log(perplexity), rest]).toEqual([
          expect.closeTo(mean, 5),
          expect.closeTo(mean, 5),
          {},
        ]);
      }),
      { numRuns: 25 },
    );
  },
);

test.each(Object.keys(WEIGHERS))(
  '%s weighs the gradients that are accumulated, and the training means',
  async (kind) => {
    const options = sentences(WEIGHERS[kind], { accumulate: 3, maxEpochs: 1, clipNorm: 99 });
    const { logBuffer } = await run(options, {
      train: batchesOf([[1, 1, 1], [], [5], [], [], []]),
    });
    expect(read(options.variables.w)).toBeCloseTo(1 - 0.1 * 2, 6);
    expect(await logBuffer.mean()).toMatchObject({
      loss: 2,
      perplexity: expect.closeTo(Math.exp(2), 4),
    });
  },
);

test.each([() => -1, () => 'many', () => tf.scalar(Number.NaN), () => tf.ones([2])])(
  'refuses the weight %#',
  async (weigh) => {
    await expect(new Runner(sentences(weigh)).evaluate(batchesOf([[1]]))).rejects.toThrow(
      /batchWeight must be/,
    );
  },
);

test.each([
  [
    4,
    'ppl PPL val_ppl valPPL tokenPerplexity LMPerplexity perplexity/code en/perplexity dialog_ppl',
  ],
  [5, 'log_perplexity log2_ppl log10Ppl ln_ppl logPpl negLogPerplexity ppl_weight apple suppl'],
])('the mean of 2 and 8 is %d for %s', async (mean, names) => {
  const under = (value) => Object.fromEntries(names.split(' ').map((name) => [name, value]));
  const runner = new Runner({ variables: [], valStep: under, quiet: true });
  expect(await runner.evaluate([2, 8])).toEqual(under(expect.closeTo(mean, 9)));
});
