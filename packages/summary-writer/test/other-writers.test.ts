import { join } from 'node:path';
import { hasConda, runProcess, scratchDir } from '@pkg/harness';
import { readEvents, readRuns } from '@pkg/summary-writer';
import { beforeAll, describe, expect, test } from 'vitest';
import { peersPython } from '../../../test/python';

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
      { tag: 'score', value: 3 },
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
    const [{ value: experiment }] = of('experiment');
    expect(experiment.hparams.sort()).toEqual(['name', 'rate']);
    expect(experiment.metrics).toEqual([{ group: '', tag: 'score' }]);
    expect((await readRuns(logDir)).at(-1)).toMatchObject({
      hparams: { rate: 0.5, name: 'a' },
      metrics: { score: { last: 3 } },
      ...(name !== 'tf.summary' && { outcome: 'success' }),
    });

    const halves = [1.5, -0.25, 0, 2 ** -24, Number.POSITIVE_INFINITY];
    const tensors = Object.fromEntries(of('tensor').map(({ tag, value }) => [tag, value.data]));
    if (name !== 'tensorboardX')
      expect(tensors).toMatchObject({ float16: halves, bfloat16: halves });
    if (name === 'tf.summary') {
      expect(tensors).toMatchObject({
        'listed float16': [1.5, 1.5],
        'listed bfloat16': [1.5, 1.5],
        uint32: [1, 2],
        uint64: [1, 2],
        complex64: [1, 0, 2, 0],
      });
    }
  });
});
