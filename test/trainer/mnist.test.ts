import { join } from 'node:path';
import {
  hasConda,
  Minio,
  ROOT_DIR,
  runNode,
  scratchDir,
  startProcess,
  TensorBoard,
} from '@pkg/harness';
import { describe, expect, test } from 'vitest';

const MAIN = join(ROOT_DIR, 'examples/dist/mnist/main.js');

async function expectShown(board, step) {
  const loss = await board.scalars('.', 'loss/train', step / 10);
  expect(loss[step / 10 - 1][0]).toBe(step);
  expect(loss[step / 10 - 1][1]).toBeLessThan(loss[0][1] / 5);
  expect((await board.scalars('.', 'accuracy/val'))[0][1]).toBeGreaterThan(0.97);
  const [{ text }] = await board.series('text/text', '.', 'report');
  expect(text).toMatch(/<strong>9\d\.\d\d%<\/strong> right/);
  const [image] = await board.series('images/images', '.', 'predictions');
  const response = await board.fetch(
    'plugin/images/individualImage',
    Object.fromEntries(new URLSearchParams(image.query)),
  );
  const png = Buffer.from(await response.arrayBuffer());
  expect([png.toString('latin1', 1, 4), png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual([
    'PNG',
    448,
    280,
  ]);
  expect(await board.series('histograms/histograms', '.', 'weights/conv1/kernel')).not.toHaveLength(
    0,
  );
  const graph = await board.fetch('plugin/graphs/graph', { run: '.' });
  expect(await graph.text()).toMatch(/name: "conv2"\s+op: "Conv2D"\s+input: "pool1"/);
}

describe.runIf(hasConda())('the MNIST example', () => {
  test('shows in TensorBoard live from S3 and from its directory, and resumes', {
    timeout: 300_000,
  }, async () => {
    const minio = await Minio.start();
    const s3Dir = `s3://${await minio.createBucket()}/mnist`;
    const workDir = scratchDir();
    const flags = ['--backend', 'tensorflow', '--work-dir', workDir, '--s3-dir', s3Dir];
    const live = await TensorBoard.start(s3Dir);
    // It would train for hours, so all that the board shows, it shows of a run in progress.
    const training = startProcess(process.execPath, [MAIN, ...flags, '--max-iters', '9999999']);
    await expect.poll(() => training.output.stdout, { timeout: 200_000 }).toContain('Saved');
    await expectShown(live, 500);
    await live.stop();
    training.child.kill('SIGINT');
    const stopped = await training.finished;
    expect(stopped.code).toBe(130);

    const last = Number(/Stopped after iteration (\d+)/.exec(stopped.stdout)[1]) + 20;
    const { code, stdout } = await runNode([
      MAIN,
      ...flags,
      '--resume',
      '--max-iters',
      String(last),
    ]);
    expect(code).toBe(0);
    expect(stdout).toMatch(/Resuming from[\s\S]*Validation accuracy: 9[6-9]\.\d\d%/);
    expect(stdout).toContain(`tensorboard --logdir ${workDir}\n`);
    const local = await TensorBoard.start(workDir, 'rust');
    await expectShown(local, 500);
    await local.stop();
  });
});

test('the MNIST example trains on WASM, which needs no native library', async () => {
  const { code, stdout } = await runNode([
    MAIN,
    '--backend',
    'wasm',
    '--max-iters',
    '40',
    '--work-dir',
    scratchDir(),
  ]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/Validation accuracy: [6-9]\d\.\d\d%/);
});
