import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { buildHook, LoggerHook, registerHook, TextLoggerHook } from '../../dist/index.js';
import { counting, linear, run } from '../fixtures.ts';

class Collector extends LoggerHook {
  entries = [];
  log({ mean }, { mode, iter }) {
    this.entries.push(`${mode[0]}${iter}=${mean}`);
  }
}

test.each([
  [{}, 't2=0.5 t4=2.5 v5=0 t6=2 t8=1.5 t9=3 v9=0'],
  [{ ignoreLast: true }, 't2=0.5 t4=2.5 v5=0 t6=2 t8=1.5 v9=0'],
  [{ byEpoch: true }, 't2=0.5 t4=2.5 t5=4 v5=0 t7=0.5 t9=2.5 v9=0'],
  [{ byEpoch: true, ignoreLast: true }, 't2=0.5 t4=2.5 v5=0 t7=0.5 t9=2.5 v9=0'],
])(
  'a logger with %o has windows that validation and other loggers leave alone',
  async (options, expected) => {
    const hooks = [new Collector({ interval: 2, ...options }), new Collector({ interval: 3 })];
    await run(linear({ maxIters: 9, hooks }), {
      train: counting(5, { batchSize: 1 }),
      val: counting(1, { batchSize: 1 }),
    });
    expect(hooks[0].entries.join(' ')).toBe(expected);
  },
);

function textOf(workDir, extension) {
  const name = readdirSync(workDir).find((each) => each.endsWith(extension));
  return readFileSync(join(workDir, name), 'utf8').trim().split('\n');
}

test('the text logger prints its lines, and keeps them with JSON lines', async () => {
  const print = vi.spyOn(console, 'log').mockImplementation(() => {});
  const afterTrainIter = ({ logBuffer }) => logBuffer.update({ note: 'a\nb', odd: Number.NaN });
  const hooks = [new TextLoggerHook({ interval: 2 }), { afterTrainIter }];
  const data = counting(4, { batchSize: 1 });
  const { workDir } = await run(linear({ maxEpochs: 1, quiet: false, hooks }), {
    train: data,
    val: data,
  });
  const printed = print.mock.calls.flat();
  print.mockRestore();
  expect(printed).toHaveLength(4);
  expect(printed[1]).toMatch(
    /^train {2}epoch 1\/1 {2}iter 2\/4 {2}lr 0.1 {2}eta 0:00:0\d {2}time \S+ {2}data_time \S+ {2}samples\/s \S+ {2}loss 0.5 .*note a\\u000ab/,
  );
  expect(textOf(workDir, '.log').map((line) => line.replace(/^\S+ /, ''))).toEqual(printed);
  expect(textOf(workDir, '.jsonl').map((line) => JSON.parse(line))).toMatchObject([
    { mode: 'train', epoch: 1, iter: 2, lr: 0.1, mean: 0.5, note: 'a\nb', odd: 'NaN' },
    { mode: 'train', iter: 4, mean: 2.5, time: expect.any(Number) },
    { mode: 'val', iter: 4, mean: 1.5 },
  ]);
});

test('on a terminal, a bar takes the place of the training lines', async () => {
  const print = vi.spyOn(console, 'log').mockImplementation(() => {});
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  vi.stubEnv('TERM', 'xterm');
  process.stdout.isTTY = true;
  const { workDir } = await run(linear({ maxIters: 20, quiet: false }), {
    train: counting(20, { batchSize: 1 }),
  });
  const [printed, written] = [print, write].map((spy) => spy.mock.calls.join('\n'));
  process.stdout.isTTY = false;
  vi.restoreAllMocks();
  expect(written).toMatch(/░ {2}epoch 1 {2}iter 1\/20 {2}loss 0/);
  expect(printed).not.toContain('iter 10');
  expect(textOf(workDir, '.log').join()).toContain('iter 10');
});

test('builds hooks from JSON, users’ own included', async () => {
  const seen = [];
  class Greeter {
    constructor({ word }) {
      this.beforeRun = () => void seen.push(word);
    }
  }
  registerHook('Greeter', Greeter);
  const hooks = JSON.parse(
    '[{"type":"Greeter","word":"b"},{"type":"greeter","word":"a","priority":"HIGH"}]',
  );
  await run(linear({ maxIters: 1, hooks }), { train: counting(1, { batchSize: 1 }) });
  expect(seen).toEqual(['a', 'b']);
  expect(buildHook({ type: 'TextLoggerHook' })).toBeInstanceOf(TextLoggerHook);
  expect(() => registerHook('TimerHook', Greeter)).toThrow(/is taken/);
});
