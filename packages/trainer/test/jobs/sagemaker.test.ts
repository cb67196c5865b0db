import { cpSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '@pkg/harness';
import { describe, expect, test } from 'vitest';
import { runJob } from './start-job.ts';

/** A new machine, with a scratch folder that stands for /opt/ml. */
function machine({ hasCheckpointUri }) {
  const root = scratchDir();
  const [output, restored] = [join(root, 'output/data'), join(root, 'checkpoints')];
  mkdirSync(output, { recursive: true });
  if (hasCheckpointUri) mkdirSync(restored);
  const run = (options) =>
    runJob({ workDir: undefined, resume: true, ...options }, [], { SM_OUTPUT_DATA_DIR: output });
  return { root, restored, run };
}

describe('a SageMaker job with resume and no s3Dir', () => {
  test('goes on from the one folder that a restarted job gets back', async () => {
    const [first, second] = [1, 2].map(() => machine({ hasCheckpointUri: true }));
    const [straight] = await Promise.all([
      runJob(),
      first.run({ mishap: { iter: 13, action: 'SIGKILL' } }),
    ]);
    cpSync(first.restored, second.restored, { recursive: true });
    const resumed = await second.run();
    expect(resumed).toMatchObject({ code: 0, weights: straight.weights });
    expect(resumed.startIter).toBeGreaterThan(0);
  });

  test.each([
    [undefined, false],
    ['checkpoints/a', false],
    ['output/data/a', true],
    ['model', true],
  ])(
    'refuses at the start with workDir %s and checkpoint_s3_uri %s',
    async (path, hasCheckpointUri) => {
      const { root, run } = machine({ hasCheckpointUri });
      const before = readdirSync(root, { recursive: true });
      const { code, stderr } = await run({ workDir: path && join(root, path) });
      expect(code).toBe(1);
      expect(stderr).toContain('Set s3Dir, or give the job a checkpoint_s3_uri');
      expect(readdirSync(root, { recursive: true })).toEqual(before);
    },
  );
});
