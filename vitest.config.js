import { availableParallelism } from 'node:os';
import { basename, join } from 'node:path';
import { defineConfig } from 'vitest/config';

const root = import.meta.dirname;

// Every workspace runs its tests with this file.
export default defineConfig({
  test: {
    setupFiles: [join(root, 'harness/vitest-setup.js')],
    // The default leaves a core idle, which on two cores is half of them.
    maxWorkers: availableParallelism(),
    testTimeout: 120_000,
    hookTimeout: 600_000,
    reporters: ['default', 'json'],
    outputFile: { json: join(root, '.cache/reports', `${basename(process.cwd())}.json`) },
    // Workers bypass Vitest's transform, so tests load the built code the way Node does.
    server: { deps: { external: [/\/dist\//, /\/generated\//] } },
  },
});
