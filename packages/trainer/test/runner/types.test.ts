import { join } from 'node:path';
import { ROOT_DIR, runProcess } from '@pkg/harness';
import { expect, test } from 'vitest';

test('hooks and data are checked against the types of the step function', async () => {
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node';
  const { code, stdout } = await runProcess(join(ROOT_DIR, 'node_modules/.bin/tsc'), [
    ...flags.split(' '),
    join(import.meta.dirname, 'inferred-types.ts'),
  ]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
});
