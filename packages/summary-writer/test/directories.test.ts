import { readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { scratchDir, waitFor } from '@pkg/harness';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SummaryWriter } from '../dist/index.js';
import { fileNameAfter } from '../dist/sidecar/file-name.js';
import { program } from './child';
import { eventFiles, logged, readAll } from './support';

test('two writers on one directory share a file, in call order, and close apart', async () => {
  const logDir = scratchDir();
  const [a, b] = [`${logDir}/`, pathToFileURL(logDir)].map(
    (logDir) => new SummaryWriter({ logDir }),
  );
  for (let step = 0; step < 10; step++) [a, b][step % 2].scalar('loss', 1, step);
  await a.close();
  b.scalar('loss', 1, 10);
  await b.close();
  expect((await readAll(logDir)).map(({ step }) => step)).toEqual([...Array(11).keys()]);
  expect(eventFiles(logDir).length).toBe(1);
});

test.runIf(process.platform === 'linux')(
  'a hundred writers share one sidecar and pool',
  async () => {
    const { logDir, run } = program(`
    const { readdirSync } = await import('node:fs');
    const writers = Array.from({ length: 100 }, (_, i) => new SummaryWriter({ logDir: logDir + '/' + i }));
    writers.forEach((each, i) => { each.scalar('id', i, 0); each.histogram('h', picture.data, 0); });
    await Promise.all(writers.map((each) => each.flush()));
    console.log(readdirSync('/proc/self/task').length);`);
    const { stdout, stderr } = await run();
    expect([Number(stdout) < 25, stderr]).toEqual([true, '']);
    const events = await readAll(logDir);
    expect(events.length).toBe(200);
    expect(events.filter(({ run, value }) => run === String(value)).length).toBe(100);
  },
);

test('a new file sorts after any other, and after its segments', () =>
  fc.assert(
    fc.property(
      fc.constantFrom('', 'events.out.tfevents.', 'events.out.tfevents.4102444800.', '~~', '猫'),
      fc.string(),
      (start, rest) => {
        const last = `${start}${rest}tfevents`;
        expect(fileNameAfter(last) > `${last}.00000999`).toBe(true);
      },
    ),
  ));

test('a second run leaves the first one as it was', async () => {
  const { logDir, run } = program(`writer.scalar('loss', 1, 0);`);
  await run();
  const [first] = eventFiles(logDir);
  const before = readFileSync(join(logDir, first));
  const events = await logged((writer) => writer.scalar('loss', 2, 1), { logDir });
  expect(events.map(({ value }) => value)).toEqual([1, 2]);
  expect(readFileSync(join(logDir, first))).toEqual(before);
});

test.each([
  [
    'another process has put a later file there',
    (logDir) => writeFileSync(join(logDir, 'events.out.tfevents.4102444800.other'), ''),
  ],
  ['the directory was deleted', (logDir) => rmSync(logDir, { recursive: true })],
])('moves on to a new last file when %s', async (_, disturb) => {
  const writer = new SummaryWriter({ logDir: scratchDir() });
  await writer.flush();
  disturb(writer.logDir);
  writer.scalar('loss', 1, 0);
  await writer.close();
  expect(await readAll(join(writer.logDir, eventFiles(writer.logDir).at(-1)))).toMatchObject([
    { tag: 'loss' },
  ]);
});

test.each([
  ['deleted', (logDir) => rmSync(logDir, { recursive: true })],
  ['moved away', (logDir) => renameSync(logDir, `${logDir}-old`)],
])(
  'notices that the directory was %s, however often it was overtaken before',
  async (_, disturb) => {
    const writer = new SummaryWriter({ logDir: join(scratchDir(), 'run') });
    for (let step = 0; step < 60; step++) {
      writer.scalar('loss', 1, step);
      await writer.flush();
      writeFileSync(join(writer.logDir, `events.out.tfevents.${4102444800 + 2 * step}.other`), '');
    }
    expect(eventFiles(writer.logDir)).toHaveLength(60 + 33);
    disturb(writer.logDir);
    writer.scalar('after', 1, 0);
    await writer.close();
    expect(await readAll(writer.logDir)).toMatchObject([{ tag: 'after' }]);
  },
);

test.runIf(process.platform === 'linux')(
  'more children than descriptors lose nothing, and leave the program some',
  async () => {
    const { logDir, runWithDescriptors } = program(`
    const { openSync } = await import('node:fs');
    for (const step of [0, 1]) {
      for (let i = 0; i < 300; i++) writer.child(String(i)).scalar('loss', i, step);
      await writer.flush();
    }
    for (let i = 0; i < 100; i++) openSync(logDir);
    await outcome('close', writer.close());`);
    expect(await runWithDescriptors(256)).toMatchObject({ stdout: 'close ok\n', stderr: '' });
    expect(await readAll(logDir)).toHaveLength(600);
    expect(eventFiles(join(logDir, '0'))).toHaveLength(1);
  },
);

test('a child that is opened again does not purge again', async () => {
  const logDir = scratchDir();
  await logged(
    async (writer) => {
      for (const step of [5, 6]) {
        writer.child('val').scalar('loss', 1, step);
        await writer.child('val').close();
      }
    },
    { logDir, purgeStep: 5 },
  );
  expect((await readAll(logDir, {})).map(({ step }) => step)).toEqual([5, 6]);
});

test('children are sub-runs that close with their parent', async () => {
  let child: SummaryWriter;
  const events = await logged(async (writer) => {
    child = writer.child('train/');
    expect(writer.child('./train')).toBe(child);
    child.scalar('loss', 1, 0);
    child.child('猫 1').scalar('loss', 2, 0);
    await writer.child('val').close();
    writer.child('val').scalar('loss', 3, 0);
  });
  expect(events.map(({ run, value }) => [run, value])).toEqual([
    ['train', 1],
    ['train/猫 1', 2],
    ['val', 3],
  ]);
  expect(() => child.text('a', 'b', 0)).toThrow('the writer is closed');
  await child.close();
});

test('a mirror is opened once, synced on request, and closed after the last write', async () => {
  const journal = join(scratchDir(), 'journal');
  const mirror = {
    module: new URL('./journal-mirror.js', import.meta.url).href,
    options: { journal },
  };
  const errors = [];
  await logged(
    async (writer) => {
      await waitFor('the report from the background', () => errors.length);
      await writer.child('val').sync({ remove: ['old/'] });
      writer.scalar('loss', 1, 0);
    },
    { mirror, onError: (error) => errors.push(error.message) },
  );
  expect(errors).toEqual(['a hiccup']);
  expect(readFileSync(journal, 'utf8')).toBe('open\nsync val/old\nclose exiting=false events=1\n');

  rmSync(journal);
  await program(`writer.image('sample', picture, 0); process.exit();`, { mirror }).run();
  expect(readFileSync(journal, 'utf8')).toBe('open\nclose exiting=true events=1\n');

  // However many calls `exit` listeners make, they share one more sync.
  for (const ending of [
    '',
    'process.exit();',
    'throw new Error();',
    `process.on('exit', () => process.exit(3));`,
  ]) {
    rmSync(journal);
    const listener = `process.on('exit', () => { for (let step = 0; step < 20; step++) writer.scalar('late', 1, step); });`;
    await program(listener + listener + ending, { mirror }).run();
    expect(readFileSync(journal, 'utf8')).toBe(
      'open\nclose exiting=true events=0\nopen\nclose exiting=true events=40\n',
    );
  }
});

test('a mirror that cannot load is reported, and rejects close() with the files whole', async () => {
  const errors = [];
  const writer = new SummaryWriter({
    logDir: scratchDir(),
    mirror: { module: 'file:///no/such.js', options: {} },
    onError: (error) => errors.push(error),
  });
  writer.scalar('loss', 1, 0);
  await waitFor('the report', () => errors.length);
  await expect(writer.close()).rejects.toMatchObject({ code: 'ERR_MIRROR_FAILED' });
  expect((await readAll(writer.logDir)).length).toBe(1);
});
