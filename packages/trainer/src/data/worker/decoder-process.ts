// sharp runs on libuv's thread pool, which by default has four threads for the whole process. So
// when a loader has more workers than that, each worker runs sharp in a child process.
import { type ChildProcess, fork } from 'node:child_process';
import type { DecodeJob } from './framing.js';

/** What the child process sends back. */
export type Reply = { pixels: Uint8Array } | { error: unknown };

let child: ChildProcess | undefined;

/** Call it for one picture at a time. The child process ends with this thread. */
export function decodeInChildProcess(job: DecodeJob): Promise<Uint8Array> {
  child ??= fork(new URL('./decoder-main.js', import.meta.url), {
    serialization: 'advanced',
    execArgv: [],
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const decoder = child;
  return new Promise((resolve, reject) => {
    const settle = (reply: Reply): void => {
      decoder.off('message', settle).off('error', fail).off('exit', exit);
      if ('pixels' in reply) resolve(reply.pixels);
      else reject(reply.error);
    };
    const fail = (error: Error): void => {
      child = undefined;
      settle({ error });
    };
    const exit = (code: number | null, signal: string | null): void =>
      fail(new Error(`the decoder's process ended with ${signal ?? `the code ${code}`}`));
    decoder.on('message', settle).on('error', fail).on('exit', exit).send(job);
  });
}
