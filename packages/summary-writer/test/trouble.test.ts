import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { scratchDir, waitFor } from '@pkg/harness';
import { describe, expect, test } from 'vitest';
import { ENTRY, headlines, program } from './child';
import { decoded, readAll } from './support';

describe.runIf(process.platform === 'linux')('a full disk', () => {
  const FILL = `for (let step = 0; step < 5000; step++) writer.scalar('loss', step, step);`;
  const makeRoom = (child) => execFileSync('prlimit', [`--pid=${child.pid}`, '--fsize=unlimited']);

  test('is reported once, and nothing is lost when room comes back', async () => {
    const { logDir, startLimited } = program(
      `${FILL} await outcome('flush', writer.flush()); await told(); await outcome('close', writer.close());`,
    );
    const { child, output, finished } = startLimited(10_001);
    await waitFor('the flush', () => output.stdout.includes('flush'));
    makeRoom(child);
    await waitFor(
      'the writer to catch up by itself',
      async () => (await readAll(logDir)).length === 5000,
    );
    child.stdin.end('go');
    expect(headlines((await finished).stdout)).toEqual([
      'trouble ERR_WRITE_FAILED',
      'flush ERR_WRITE_FAILED',
      'close ok',
    ]);
  });

  test("loses nothing of a thread that writes after another's half record", async () => {
    const { logDir, startLimited } = program(`
      const { execFileSync } = await import('node:child_process');
      const { once } = await import('node:events');
      const { Worker } = await import('node:worker_threads');
      await writer.flush();
      const worker = new Worker(\`import('${ENTRY}').then(async ({ SummaryWriter }) => {
        const { parentPort } = require('node:worker_threads');
        const writer = new SummaryWriter({ logDir: \${JSON.stringify(logDir)} });
        await writer.flush();
        parentPort.postMessage('ready');
        await require('node:events').once(parentPort, 'message');
        for (let step = 0; step < 1000; step++) writer.scalar('other', step, step);
        await writer.close(); })\`, { eval: true, execArgv: [] });
      await once(worker, 'message');
      ${FILL} await outcome('flush', writer.flush());
      execFileSync('prlimit', ['--pid=' + process.pid, '--fsize=unlimited']);
      worker.postMessage('go');
      await once(worker, 'exit');
      await outcome('close', writer.close());`);
    expect(headlines((await startLimited(10_001).finished).stdout).slice(1)).toEqual([
      'flush ERR_WRITE_FAILED',
      'close ok',
    ]);
    const events = await readAll(logDir);
    const stepsOf = (wanted) => events.filter(({ tag }) => tag === wanted).map(({ step }) => step);
    expect(stepsOf('loss')).toEqual([...Array(5000).keys()]);
    expect(stepsOf('other')).toEqual([...Array(1000).keys()]);
  });

  test('that lasts never blocks the caller; what is dropped is reported, and the file stays whole', async () => {
    const { logDir, startLimited } = program(`
      for (let step = 0; step < 100; step++) writer.text('big', 'x'.repeat(1e6), step);
      await outcome('flush', writer.flush()); await told(); await writer.flush();
      writer.scalar('after', 1, 0); await outcome('close', writer.close());`);
    const { child, output, finished } = startLimited(10_001);
    await waitFor('the flush', () => output.stdout.includes('flush'));
    makeRoom(child);
    child.stdin.end('go');
    expect(headlines((await finished).stdout)).toEqual([
      'trouble ERR_WRITE_FAILED',
      'trouble ERR_DATA_LOST',
      'flush ERR_DATA_LOST',
      'close ERR_DATA_LOST',
    ]);
    expect((await readAll(logDir)).at(-1).tag).toBe('after');
  });

  test('is a warning on standard error even at process.exit()', async () => {
    const { stderr, code } = await program(
      `${FILL} process.exit(0); // default onError`,
    ).startLimited(10_001).finished;
    expect(stderr).toMatch(
      /\[ERR_DATA_LOST\].*Cannot write events to .*EFBIG.*bytes of records are lost/,
    );
    expect(code).toBe(0);
  });

  test('leaves a torn file that the next writer does not append to', async () => {
    const { logDir, startLimited } = program(`${FILL} await outcome('close', writer.close());
      const next = new SummaryWriter({ logDir }); next.scalar('after', 1, 0); await next.close();`);
    expect((await startLimited(10_001).finished).stdout).toContain('close ERR_WRITE_FAILED');
    expect((await readAll(logDir)).at(-1).tag).toBe('after');
  });
});

test('a directory that cannot be made is reported to a caller that never yields, and tried again', async () => {
  const obstacle = join(scratchDir(), 'file');
  writeFileSync(obstacle, '');
  const { logDir, start } = program(
    `
    let heard = false;
    process.on('warning', () => { heard = true; }); // default onError
    let step = 0;
    while (!heard) { writer.scalar('loss', 1, step++); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1); }
    console.log(step); await told(); await writer.close();`,
    { logDir: join(obstacle, 'run') },
  );
  const { child, output, finished } = start();
  const count = Number(await waitFor('the report', () => output.stdout));
  rmSync(obstacle);
  child.stdin.end('go');
  expect(await finished).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`Cannot write events to ${logDir}: ENOTDIR`),
  });
  expect((await readAll(logDir)).length).toBe(count);
});

test.each([
  ['throws', 'out of paint'],
  ['dies', 'worker exited with code: 3'],
  [
    'nonsense',
    "the image must be numbers in an array, a tensor or { data, shape }, got 'a picture'",
  ],
  ['missing', "exports no function named 'missing'"],
  ['spins', 'did not return within 1500 ms'],
])('a renderer that %s costs one picture', async (name, cause) => {
  const { logDir, run } = program(
    `
    render('${name}', 0); writer.image('drawn', picture, 1);
    await outcome('flush', writer.flush()); await outcome('again', writer.flush()); await outcome('close', writer.close());`,
    name === 'spins' ? { renderTimeoutMs: 1500 } : {},
  );
  const { stdout } = await run();
  expect(headlines(stdout)).toEqual([
    'trouble ERR_RENDER_FAILED',
    'flush ERR_RENDER_FAILED',
    'again ok',
    'close ERR_RENDER_FAILED',
  ]);
  expect(stdout).toContain("render 'drawn' at step 0 is lost: ");
  expect(stdout).toContain(cause);
  expect((await readAll(logDir)).map(({ step }) => step)).toEqual([1]);
});

test('a renderer that never returns is not waited for call after call', async () => {
  const { stdout } = await program(`for (let step = 0; step < 50; step++) render('spins', step);`, {
    renderTimeoutMs: 200,
  }).run();
  expect(stdout.match(/is lost/g).length).toBe(50);
  // The three that give it up, and one that was under way on each other thread.
  const threads = Math.min(Math.max(availableParallelism(), 2), 32);
  expect(stdout.match(/did not return within/g).length).toBeLessThanOrEqual(3 + threads);
});

test('time in which the process was suspended is not held against a renderer', async () => {
  const folder = scratchDir();
  const { child, finished } = program(
    `render('meets', 0, ${JSON.stringify({ folder, name: 'renderer', count: 2 })}); await outcome('close', writer.close());`,
    { renderTimeoutMs: 3000 },
  ).start();
  await waitFor('the renderer', () => readdirSync(folder).length);
  child.kill('SIGSTOP');
  await setTimeout(3100);
  writeFileSync(join(folder, 'test'), '');
  child.kill('SIGCONT');
  expect((await finished).stdout).toBe('close ok\n');
});

test('the job of a worker that dies is run again', async () => {
  const marker = join(scratchDir(), 'marker');
  const { logDir, run } = program(
    `render('diesOnce', 0, ${JSON.stringify({ marker })}); await outcome('close', writer.close());`,
  );
  expect((await run()).stdout).toBe('close ok\n');
  expect(decoded((await readAll(logDir))[0]).reds).toEqual([7]);
});

test('a slow renderer holds back only its own tag', async () => {
  const gate = join(scratchDir(), 'gate');
  const { logDir, start } = program(`
    render('gated', 0, ${JSON.stringify({ gate })});
    writer.image('drawn', picture, 1); writer.scalar('loss', 1, 2); writer.image('other', picture, 3);
    await writer.close();`);
  const { finished } = start();
  await waitFor('the other tags', async () => (await readAll(logDir)).length === 2);
  writeFileSync(gate, '');
  await finished;
  expect((await readAll(logDir)).map(({ step }) => step)).toEqual([2, 3, 0, 1]);
});

test('a stream of new writers does not keep scalars behind a slow renderer', async () => {
  const gate = join(scratchDir(), 'gate');
  const { logDir, start } = program(
    `
    render('gated', 0, ${JSON.stringify({ gate })}); writer.scalar('loss', 1, 0);
    setInterval(() => writer.child('brief').close(), 10);`,
    { renderTimeoutMs: 600_000 },
  );
  const { child } = start();
  expect(await waitFor('the scalar', async () => (await readAll(logDir))[0])).toMatchObject({
    tag: 'loss',
  });
  child.kill('SIGKILL');
});

test('a sidecar that dies is reported and replaced', async () => {
  const { logDir, run } = program(`
    const sidecar = await new Promise((resolve) => process.once('worker', resolve));
    writer.scalar('loss', 1, 0); await writer.flush();
    await sidecar.terminate();
    writer.scalar('loss', 1, 1); writer.image('sample', picture, 2);
    await outcome('close', writer.close());`);
  expect(headlines((await run()).stdout)).toEqual([
    'trouble ERR_SIDECAR_DIED',
    'close ERR_SIDECAR_DIED',
  ]);
  expect((await readAll(logDir)).map(({ step }) => step)).toEqual([0, 1, 2]);
});

test('an onError that logs does not keep a failing exit going for ever', async () => {
  const file = join(scratchDir(), 'file');
  writeFileSync(file, '');
  const { code, stdout, stderr } = await program(`
    const failing = new SummaryWriter({
      logDir: ${JSON.stringify(join(file, 'run'))},
      onError(error) { console.log(error.code); failing.text('trouble', error.message, 0); },
    });
    failing.scalar('loss', 1, 0);
    process.exit(0);`).run();
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(headlines(stdout)).toContain('ERR_DATA_LOST');
});
