// The device's thread. Compiling and launching both block their thread, so they happen here.
import { createRequire } from 'node:module';
import { workerData } from 'node:worker_threads';
import type { PlainError } from '@pkg/shared/errors';
import type Koffi from 'koffi';
import { Cell, type Command, type Reply, type ThreadData } from '../protocol.js';
import { Client } from './client.js';
import { CommandRunner } from './commands.js';
import { explain } from './failures.js';
import { PjrtApi } from './pjrt-api.js';

const { plugin, clientOptions, fallbackDir, port, cells } = workerData as ThreadData;

function wake(): void {
  Atomics.add(cells, Cell.progress, 1);
  Atomics.notify(cells, Cell.progress);
}

function reply(message: Reply, transfer?: ArrayBuffer[]): void {
  port.postMessage(message, transfer);
  wake();
}

function loadKoffi(): typeof Koffi {
  const require = createRequire(import.meta.url);
  try {
    return require(require.resolve('koffi', { paths: [import.meta.dirname, fallbackDir] }));
  } catch (cause) {
    throw new Error('the package koffi did not load (npm install koffi)', { cause });
  }
}

function end(error: PlainError): never {
  reply({ kind: 'ended', error });
  process.exit(1);
}

process.on('uncaughtException', (error) => end(explain(error, 'go on')));

try {
  const client = new Client(new PjrtApi(loadKoffi(), plugin), clientOptions);
  const runner = new CommandRunner(client, plugin, cells, reply);
  const batches: Command[][] = [];
  // A port delivers all its queued messages without yielding, and while the device is the slower
  // side the queue never empties. So each batch gets its own turn of the event loop, and finished
  // reads are answered in between.
  const runNext = (): void => {
    for (const command of batches.shift() as Command[]) runner.run(command);
    Atomics.add(cells, Cell.batchesDone, 1);
    wake();
    if (batches.length > 0) setImmediate(runNext);
  };
  port.on('message', (commands: Command[]) => {
    if (batches.push(commands) === 1) setImmediate(runNext);
  });
  reply({ kind: 'opened', device: client.info });
} catch (error) {
  end(explain(error, `open ${plugin}`, 'ERR_BACKEND_UNAVAILABLE'));
}
