import { join } from 'node:path';
import { hasConda, ROOT_DIR, runNode, scratchDir, TensorBoard } from '@pkg/harness';
import { expect, test } from 'vitest';

async function runExample(name, ...flags) {
  const workDir = scratchDir();
  const { code, stdout, stderr } = await runNode([
    join(ROOT_DIR, 'examples/dist', name, 'main.js'),
    ...flags,
    `--work-dir=${workDir}`,
  ]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.not.stringContaining('Warning') });
  return { stdout, workDir };
}

const numbersIn = (text, pattern) =>
  [...text.matchAll(pattern)].map(([, number]) => Number(number));

test.runIf(hasConda())(
  'the classifier learns and is fine-tuned, and TensorBoard has its test report',
  async () => {
    const { stdout, workDir } = await runExample('classify', '--epochs=2');
    const accuracies = numbersIn(stdout, /Test accuracy on \w+: (\S+)%/g);
    expect(
      accuracies.map((accuracy) => accuracy > 88),
      stdout,
    ).toEqual([true, true]);
    expect(stdout).toMatch(/^class +precision +recall +f1 +auc +samples\neight +[\d. ]+\nfive /m);

    const board = await TensorBoard.start(workDir, 'rust');
    const [{ text }] = await board.series('text/text', 'second', 'confusion/test', 1);
    expect(text).toMatch(/<th[^>]*>eight<\/th>\s*<th[^>]*>five<\/th>/);
    expect(await board.scalars('second', 'top1/test')).toEqual([
      [62, expect.closeTo(accuracies[1] / 100, 2)],
    ]);
    await board.stop();
  },
);

test.runIf(hasConda())('the transformer lowers its perplexity, and writes text', async () => {
  const { stdout } = await runExample(
    'characters',
    '--max-iters=100',
    `--text=${join(ROOT_DIR, 'LICENSE')}`,
  );
  const [before, after] = numbersIn(stdout, /^val .*perplexity (\S+)/gm);
  expect(after, stdout).toBeLessThan(before / 4);
  expect(Math.log(after)).toBeCloseTo(numbersIn(stdout, /^val .*loss (\S+)/gm)[1], 2);
  const lines = stdout.match(/^> .*/gm);
  expect(new Set(lines).size).toBe(4);
  expect(lines.join()).toMatch(/ [a-z]{2,} [a-z]{2,} /);
});
