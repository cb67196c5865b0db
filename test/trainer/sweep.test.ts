import { join } from 'node:path';
import { ROOT_DIR, runNode, scratchDir } from '@pkg/harness';
import { expect, test } from 'vitest';

test('the sweep example prints its winner, and `tfevents runs` agrees', async () => {
  const root = scratchDir();
  const { stdout, stderr } = await runNode([join(ROOT_DIR, 'examples/dist/sweep/main.js'), root]);
  const [, winner, percent] = /The winner is (\S+): (\S+)%/.exec(stdout) ?? [];
  expect(winner, stdout + stderr).toBe('rate-0.01-units-64');
  expect(Number(percent)).toBeGreaterThan(85);

  const bin = join(ROOT_DIR, 'packages/summary-writer/bin/tfevents.js');
  const listed = await runNode([bin, 'runs', root, '--sort', 'accuracy/val', '--format', 'jsonl']);
  const rows = listed.stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(rows.map(({ outcome }) => outcome)).toEqual(Array(6).fill('success'));
  expect(rows[0]).toMatchObject({
    run: winner,
    hparams: { 'optimizer.name': 'adam', 'optimizer.learningRate': 0.01, units: 64 },
    metrics: { 'accuracy/val': { best: expect.closeTo(Number(percent) / 100, 3) } },
  });
});
