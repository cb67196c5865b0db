import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { atEnd } from './clean-up.js';

/** How a child process ended. */
export interface Finished {
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

/** A running child process. It is killed at the end if it is still there. */
export interface Started {
  child: ChildProcess;
  /** What it has printed so far. */
  output: { stdout: string; stderr: string };
  finished: Promise<Finished>;
}

/** Starts a program and collects what it prints. */
export function startProcess(command: string, args: string[], options: SpawnOptions = {}): Started {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  atEnd(() => child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream]?.setEncoding('utf8').on('data', (text: string) => {
      output[stream] += text;
    });
  }
  const finished = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  return { child, output, finished };
}

/** Runs a program to its end. */
export function runProcess(
  command: string,
  args: string[],
  options?: SpawnOptions,
): Promise<Finished> {
  return startProcess(command, args, options).finished;
}

/** Runs this Node with the given arguments to its end. */
export function runNode(args: string[], options?: SpawnOptions): Promise<Finished> {
  return runProcess(process.execPath, args, options);
}

/** Starts ES module source in a new Node process. Its imports resolve from the working directory. */
export function startScript(source: string, options?: SpawnOptions): Started {
  return startProcess(process.execPath, ['--input-type=module', '--eval', source], options);
}

/** Runs ES module source in a new Node process to its end. */
export function runScript(source: string, options?: SpawnOptions): Promise<Finished> {
  return startScript(source, options).finished;
}
