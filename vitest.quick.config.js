import { defineConfig } from 'vitest/config';
import everything from './vitest.config.js';

// `npm run test:quick`: the main path through each package, in about a minute. These tests need no
// conda tool, server, MPI or browser.
export default defineConfig({
  test: {
    ...everything.test,
    reporters: ['default'],
    maxWorkers: '100%',
    include: [
      'packages/shared/test/*.test.ts',
      'packages/s3-sync/test/{address,arguments,keys,proxy}.test.ts',
      'packages/summary-writer/test/{images,kinds,reading,runs,scalars,wrong-calls}.test.ts',
      'packages/trainer/test/{checkpoint,hooks,runner}/*.test.ts',
      'test/docs/*.test.ts',
      'test/install/manifests.test.ts',
    ],
  },
});
