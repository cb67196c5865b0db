import { join } from 'node:path';
import { runNode, scratchDir, waitFor } from '@pkg/harness';
import { expect, test } from 'vitest';
import { ENTRY, program } from './child';
import { eventFiles, readAll } from './support';

const LOG = `for (let step = 0; step < 20; step++) { writer.scalar('loss', step, step); writer.image('sample', picture, step); }`;

test.each([
  ['a natural exit', '', 0],
  ['process.exit()', 'process.exit(7)', 7],
  ['an uncaught error', 'throw new Error("boom")', 1],
  ['an unhandled rejection', 'Promise.reject(new Error("boom"))', 1],
  ['process.exit() in the middle of close()', 'writer.close(); process.exit(7)', 7],
])('everything is written after %s', async (_, ending, code) => {
  const { logDir, run } = program(`${LOG} ${ending}`, { flushIntervalMs: 3_600_000 });
  expect(await run()).toMatchObject({ code, stdout: '' });
  expect((await readAll(logDir)).length).toBe(40);
});

test('what an exit listener logs is written too', async () => {
  const { logDir, run } = program(
    `process.on('exit', () => { writer.image('last', picture, 0); writer.scalar('end', 1, 0); });`,
  );
  await run();
  expect((await readAll(logDir)).map(({ tag }) => tag)).toEqual(['last', 'end']);
});

test("a renderer that prints does not wait for the exiting caller's event loop", async () => {
  const { logDir, run } = program(`render('chatty', 0); process.exit(0);`);
  expect((await run()).code).toBe(0);
  expect((await readAll(logDir)).length).toBe(1);
});

test('a caller that never yields is written for, and SIGKILL leaves it all readable', async () => {
  const { logDir, start } = program(`${LOG} writer.scalar('last', 1, 0); for (;;);`);
  const { child, finished } = start();
  await waitFor('all events', async () => (await readAll(logDir)).length === 41);
  child.kill('SIGKILL');
  await finished;
  expect((await readAll(logDir)).length).toBe(41);
});

test('SIGKILL in full flow leaves a prefix with no gap', async () => {
  const { logDir, start } = program(
    `for (let step = 0; ; step++) { writer.scalar('loss', 1, step); if (step % 10 === 0) writer.histogram('h', picture.data, step); }`,
  );
  const { child, finished } = start();
  await waitFor('some events', async () => (await readAll(logDir)).length > 100);
  child.kill('SIGKILL');
  await finished;
  const steps = (await readAll(logDir)).filter(({ tag }) => tag === 'loss').map(({ step }) => step);
  expect(steps).toEqual(steps.map((_, i) => i));
});

test('the library installs no signal handler, and the documented one loses nothing', async () => {
  const { logDir, start } = program(`
    console.log(['SIGINT', 'SIGTERM'].map((signal) => process.listenerCount(signal)).join());
    process.once('SIGTERM', () => process.exit(143));
    ${LOG} console.log('ready'); await told();`);
  const { child, output, finished } = start();
  await waitFor('the logging', () => output.stdout.includes('ready'));
  child.kill('SIGTERM');
  expect(await finished).toMatchObject({ code: 143, stdout: '0,0\nready\n' });
  expect((await readAll(logDir)).length).toBe(40);
});

test('worker threads log too, into the same file', async () => {
  const { logDir, run } = program(`
    const { Worker } = await import('node:worker_threads');
    writer.scalar('main', 1, 0);
    await writer.flush();
    for (const ending of ['', 'process.exit()']) {
      new Worker(\`import('${ENTRY}').then(({ SummaryWriter }) => {
        new SummaryWriter({ logDir: \${JSON.stringify(logDir)} }).histogram('worker', new Float32Array(1e5), 0);
        \${ending} })\`, { eval: true, execArgv: [] });
    }`);
  expect(await run()).toMatchObject({ code: 0, stderr: '' });
  expect((await readAll(logDir)).map(({ tag }) => tag)).toEqual(['main', 'worker', 'worker']);
  expect(eventFiles(logDir).length).toBe(1);
});

test("an unclosed writer is written in a sandbox such as Jest's", async () => {
  const logDir = scratchDir();
  const source = `import { SummaryWriter } from '${ENTRY}';
    new SummaryWriter({ logDir: ${JSON.stringify(logDir)} }).scalar('loss', 1, 0);`;
  const sandbox = join(import.meta.dirname, 'sandbox.js');
  expect(
    await runNode(['--experimental-vm-modules', '--no-warnings', sandbox, source]),
  ).toMatchObject({ code: 0, stderr: '' });
  expect(await readAll(logDir)).toMatchObject([{ tag: 'loss' }]);
});

test('works from require() in node -e', async () => {
  const cwd = scratchDir();
  const source = `new (require('${ENTRY.pathname}').SummaryWriter)({ logDir: 'run/' }).histogram('h', new Float32Array(1e5), 0)`;
  expect((await runNode(['-e', source], { cwd })).code).toBe(0);
  expect(await readAll(cwd)).toMatchObject([{ run: 'run', tag: 'h' }]);
});
