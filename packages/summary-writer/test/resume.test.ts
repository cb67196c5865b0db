import { hasConda, runScript, scratchDir, TensorBoard } from '@pkg/harness';
import { readEvents } from '@pkg/summary-writer';
import { expect, test } from 'vitest';

test.runIf(hasConda()).each([
  ['python', 3],
  ['rust', undefined],
] as const)(
  'readEvents gives what the %s loader shows after a resume with purgeStep %s',
  async (loader, purgeStep) => {
    const logDir = scratchDir();
    for (const [options, first, last, value] of [
      [{ logDir }, 0, 9, 1],
      [{ logDir, purgeStep }, 3, 5, 2],
    ]) {
      await runScript(`import { SummaryWriter } from '@pkg/summary-writer';
      const writer = new SummaryWriter(${JSON.stringify(options)});
      for (let step = ${first}; step <= ${last}; step++) writer.scalars({ loss: ${value}, only${value}: 0 }, step);`);
    }
    const read = { loss: [], only1: [], only2: [] };
    for await (const { tag, step, value } of readEvents(logDir)) read[tag].push([step, value]);
    expect(read.loss).toHaveLength(6);

    const board = await TensorBoard.start(logDir, loader);
    await board.scalars('.', 'only2', 3);
    for (const [tag, points] of Object.entries(read))
      expect(await board.scalars('.', tag)).toEqual(points);
    await board.stop();
  },
);
