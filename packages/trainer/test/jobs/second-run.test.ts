import { hasConda } from '@pkg/harness';
import { beforeAll, describe, test } from 'vitest';
import { expectShownAs, runJob } from './start-job.ts';

describe.runIf(hasConda())('later runs in a directory that has events but no checkpoints', () => {
  const given = {};

  beforeAll(async () => {
    const plain = { checkpoints: null, seed: 2 };
    [given.shared, given.first, given.third] = await Promise.all([
      runJob(plain),
      runJob(plain),
      runJob(),
    ]);
    const { workDir } = given.shared;
    await runJob({ workDir, checkpoints: null, seed: 3, maxIters: 8 });
    // It fails before its first checkpoint, then after one, and then finishes.
    for (const iter of [3, 13, 99]) {
      await runJob({ workDir, resume: true, mishap: { iter, action: 'throw' } });
    }
  });

  test.each(['python', 'rust'])('are each shown whole by the %s loader', async (loader) => {
    await Promise.all([
      expectShownAs(given.first.workDir, given.shared.workDir, loader),
      expectShownAs(given.third.workDir, given.shared.workDir, loader, 'run-3'),
    ]);
  });
});
