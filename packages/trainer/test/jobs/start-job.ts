import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir, startProcess, TensorBoard, waitFor } from '@pkg/harness';
import { readEvents } from '@pkg/summary-writer';
import { expect } from 'vitest';

/** Starts job.js, after the launcher's words if there are any. `done` has each rank's result. */
export function startJob(options = {}, launcher = [], env = {}) {
  const settings = { workDir: join(scratchDir(), 'run'), resultDir: scratchDir(), ...options };
  const script = join(import.meta.dirname, 'job.js');
  const [command, ...args] = [...launcher, process.execPath, script, JSON.stringify(settings)];
  const started = startProcess(command, args, { env: { ...process.env, ...env } });
  const done = started.finished.then((finished) => {
    const ranks = readdirSync(settings.resultDir)
      .sort()
      .map((name) => JSON.parse(readFileSync(join(settings.resultDir, name), 'utf8')));
    return { ...finished, ...ranks[0], ranks, workDir: settings.workDir };
  });
  return { ...started, done };
}

export const runJob = (...args) => startJob(...args).done;

export function checkpointsIn(workDir) {
  const folder = join(workDir, 'checkpoints');
  return existsSync(folder) ? readdirSync(folder).sort() : [];
}

/** The training loss as `[step, value]`, in the order of the files. */
export async function lossCurve(workDir) {
  const points = [];
  for await (const { tag, step, value } of readEvents(workDir, { purged: true })) {
    if (tag === 'loss/train') points.push([step, value]);
  }
  return points;
}

/** Checks that TensorBoard shows for `place` just the training loss that `workDir` holds. */
export async function expectShownAs(workDir, place, loader?, run = '.') {
  const curve = await lossCurve(workDir);
  const board = await TensorBoard.start(place, loader);
  const shown = () => board.scalars(run, 'loss/train');
  await waitFor('the last point', async () => (await shown()).at(-1)[0] === curve.at(-1)[0]);
  expect(await shown()).toEqual(curve.map(([step, value]) => [step, expect.closeTo(value, 6)]));
  await board.stop();
}
