import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { hasConda, runScript, waitFor } from '@pkg/harness';
import { beforeAll, describe, expect, test } from 'vitest';
import { checkpointsIn, expectShownAs, lossCurve, runJob, startJob } from './start-job.ts';

describe('a signal', () => {
  test.each([
    ['SIGINT', 130, { everyIters: 5 }],
    ['SIGTERM', 143, null],
  ])(
    '%s finishes the step, saves, flushes and ends the process',
    async (action, code, checkpoints) => {
      const stopped = await runJob({ checkpoints, mishap: { iter: 9, action } });
      expect(stopped).toMatchObject({ code, iter: 9, stopReason: action });
      expect(stopped.stdout).not.toContain('went on');
      expect(checkpointsIn(stopped.workDir).at(-1)).toBe('iter-00000009');
      const [resumed, straight] = await Promise.all([
        runJob({ workDir: stopped.workDir, resume: true }),
        runJob(),
      ]);
      expect(resumed).toMatchObject({ code: 0, startIter: 9, weights: straight.weights });
      expect(await lossCurve(resumed.workDir)).toEqual(await lossCurve(straight.workDir));
    },
  );

  test('exits at once the second time, with the logs on disk', async () => {
    const { child, output, done } = startJob({ mishap: { iter: 3, action: 'hang' } });
    await waitFor('the hook to hang', () => output.stdout.includes('hanging'));
    child.kill('SIGINT');
    await waitFor('the first signal', () => output.stdout.includes('Send it again'));
    // Within a tenth of a second, it would be taken for the echo of the first.
    await setTimeout(200);
    child.kill('SIGINT');
    const { code, workDir } = await done;
    expect(code).toBe(130);
    expect(await lossCurve(workDir)).toHaveLength(1);
  });
});

describe.runIf(hasConda())('on the native backend, with a compiled step', () => {
  const native = { backend: 'tensorflow', resume: true, maxIters: 40 };
  const runs = {};

  beforeAll(async () => {
    runs.straight = await runJob(native);
    // Before any checkpoint, in mid-save, and in mid-epoch.
    const { workDir } = await runJob({ ...native, mishap: { iter: 4, action: 'SIGKILL' } });
    for (const mishap of [
      { iter: 16, action: 'killInSave' },
      { iter: 33, action: 'SIGKILL' },
    ]) {
      expect((await runJob({ ...native, workDir, mishap })).signal).toBe('SIGKILL');
    }
    runs.killed = await runJob({ ...native, workDir });
  });

  test('a run that is killed again and again ends with the same weights, bit for bit', () => {
    expect(runs.killed.startIter).toBeGreaterThanOrEqual(25);
    expect(runs.killed).toMatchObject({ code: 0, weights: runs.straight.weights });
    expect(runs.killed.stdout + runs.straight.stdout).not.toContain('not compiled');
    expect(checkpointsIn(runs.killed.workDir)).toEqual(checkpointsIn(runs.straight.workDir));
  });

  test.each(['python', 'rust'])('TensorBoard’s %s loader shows one curve', async (loader) => {
    await expectShownAs(runs.straight.workDir, runs.killed.workDir, loader);
  });

  test('plain tf.loadLayersModel opens a checkpoint', async () => {
    const url = `file://${join(runs.killed.workDir, 'checkpoints/iter-00000040/model.json')}`;
    const { stdout } = await runScript(`
      import * as tf from '@tensorflow/tfjs';
      await (await import('@pkg/trainer')).useBackend('tensorflow');
      const model = await tf.loadLayersModel(${JSON.stringify(url)});
      console.log(JSON.stringify(model.getWeights().flatMap((weight) => [...weight.dataSync()])));`);
    expect(JSON.parse(stdout)).toEqual(runs.straight.weights);
  });
});
