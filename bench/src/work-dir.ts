// The harness has scratch folders too, but a machine with a GPU and no network may not have it.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const parent = mkdtempSync(join(tmpdir(), 'sidelog-bench-'));
process.on('exit', () => rmSync(parent, { recursive: true, force: true }));

/** A new folder, which is removed when the process ends. */
export function newWorkDir(): string {
  return mkdtempSync(join(parent, 'run-'));
}
