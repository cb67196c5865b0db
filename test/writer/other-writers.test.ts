import { join } from 'node:path';
import { hasConda, runProcess, scratchDir } from '@pkg/harness';
import { readEvents } from '@pkg/summary-writer';
import { beforeAll, describe, expect, test } from 'vitest';
import { peersPython } from '../python';

describe.runIf(hasConda())('readEvents', () => {
  let python: string;
  beforeAll(() => {
    python = peersPython();
  });

  test.each(['torch', 'tensorboardX', 'tf.summary'])('reads what %s wrote', async (name) => {
    const logDir = scratchDir();
    const { code, stderr } = await runProcess(python, [
      join(import.meta.dirname, 'other_writers.py'),
      name,
      logDir,
    ]);
    expect(code, stderr).toBe(0);
    const events = [];
    for await (const event of readEvents(logDir)) events.push(event);
    const of = (wanted) => events.filter(({ kind }) => kind === wanted);

    expect(of('scalar')).toMatchObject([
      { tag: 'loss', step: 0, value: 0 },
      { tag: 'loss', step: 1, value: 0.5 },
    ]);
    expect([of('text')[0].value].flat()).toEqual(['猫']);
    expect(of('image')).toMatchObject([{ step: 3, value: { width: 6, height: 4 } }]);
    expect(Buffer.from(of('image')[0].value.files[0]).toString('latin1', 1, 4)).toBe('PNG');
    const { buckets } = of('histogram')[0].value;
    expect([
      buckets[0].left,
      buckets.at(-1).right,
      buckets.reduce((sum, { count }) => sum + count, 0),
    ]).toEqual([1, 5, 4]);
    expect(Buffer.from(of('audio')[0].value.files[0]).toString('latin1', 0, 4)).toBe('RIFF');
    expect(of('hparams')[0].value).toEqual({ rate: 0.5, name: 'a' });
  });
});
