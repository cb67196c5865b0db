// Follows the tutorial and the recipes in one folder, as a reader does. Later tests use the files of earlier ones.
import { once } from 'node:events';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { hasConda, Minio, ROOT_DIR, runNode, scratchDir, startProcess } from '@pkg/harness';
import { list } from '@pkg/s3-sync';
import { expect, onTestFinished, test } from 'vitest';
import { PAGES, programNameOf, samplesOf } from './samples';

const cwd = scratchDir();
symlinkSync(join(ROOT_DIR, 'node_modules'), join(cwd, 'node_modules'));
for (const sample of PAGES.flatMap(samplesOf).filter(programNameOf))
  writeFileSync(join(cwd, programNameOf(sample)), sample);

async function node(args, env = {}) {
  const { code, stdout, stderr } = await runNode(args, { cwd, env: { ...process.env, ...env } });
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.not.stringContaining('Warning') });
  return stdout;
}

const lastNumber = (text, pattern) => Number([...text.matchAll(pattern)].at(-1)?.[1]);

test('the tutorial trains a model, and its server recognises a digit', async () => {
  expect(lastNumber(await node(['train.mjs']), /^val .*accuracy (\S+)/gm)).toBeGreaterThan(0.85);
  await node(['export.mjs']);

  const { child: server } = startProcess(process.execPath, ['serve.mjs'], {
    cwd,
    env: { ...process.env, PORT: '0' },
  });
  onTestFinished(() => void server.kill());
  const [line] = await Promise.race([once(server.stdout, 'data'), once(server, 'exit')]);
  expect(String(line)).toMatch(/^Listening on port/);
  const [PORT] = String(line).match(/\d+/);
  expect(await node(['ask.mjs'], { PORT })).toBe('{ digit: 7 } and the label is 7\n');
});

test('the recipes train on folders, score a test set and fine-tune', async () => {
  await node(['make-folders.mjs']);
  await node(['train-photos.mjs']);
  expect(lastNumber(await node(['test-photos.mjs']), /^Test accuracy: (\S+)/gm)).toBeGreaterThan(
    0.9,
  );
  expect(lastNumber(await node(['fine-tune.mjs']), /^val .*top1 (\S+)/gm)).toBeGreaterThan(0.8);
});

test('the sweep finds the better rate and width', async () => {
  expect(await node(['sweep.mjs'])).toMatch(/^\{ learningRate: 0\.01, units: 64 \} 0\.[89]/);
});

test.runIf(hasConda())('the spot recipe leaves its checkpoints in S3', async () => {
  const minio = await Minio.start();
  const s3Dir = `s3://${await minio.createBucket()}/runs/spot`;
  await node(['spot.mjs', s3Dir]);
  expect((await list(s3Dir)).map(({ path }) => path)).toContain(
    'checkpoints/iter-00000300/manifest.json',
  );
});
