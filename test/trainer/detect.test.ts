import { join } from 'node:path';
import { hasConda, ROOT_DIR, runNode, scratchDir, TensorBoard } from '@pkg/harness';
import { expect, test } from 'vitest';

test.runIf(hasConda())(
  'the detection example learns, and TensorBoard has its pictures and PR curve',
  async () => {
    const workDir = scratchDir();
    const example = join(ROOT_DIR, 'examples/dist/detect/main.js');
    const { stdout, stderr } = await runNode([example, '--max-iters=700', `--work-dir=${workDir}`]);
    const figures = /At IoU 0.5: precision (\S+), recall (\S+)/.exec(stdout);
    expect(Math.min(Number(figures?.[1]), Number(figures?.[2])), stdout + stderr).toBeGreaterThan(
      0.8,
    );
    const [, mAP, mAP50] = /mAP (\S+), mAP50 (\S+)\n/.exec(stdout).map(Number);
    expect(mAP50).toBeGreaterThan(0.8);
    expect(mAP).toBeGreaterThan(0.3);
    expect(mAP).toBeLessThan(mAP50);

    const board = await TensorBoard.start(workDir, 'rust');
    const pictures = await board.series('images/images', '.', 'image_3', 7);
    expect(pictures.map(({ step }) => step)).toEqual([100, 200, 300, 400, 500, 600, 700]);
    const curves = () => board.json('plugin/pr_curves/pr_curves', { run: '.', tag: 'digits' });
    await expect
      .poll(curves, { timeout: 30_000 })
      .toMatchObject({ '.': [{ step: 500 }, { step: 700 }] });
    await board.stop();
  },
  600_000,
);
