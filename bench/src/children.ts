// It does without the harness, which a machine with a GPU and no network may not have been sent.
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Runs a module in a Node process of its own, and parses the JSON it prints. */
export function runJson<Result>(module: URL, args: string[] = []): Promise<Result> {
  return answerOf(process.execPath, fileURLToPath(module), args);
}

/** Runs a script to its end, and parses the JSON on its last line. Libraries may print others first. */
export async function answerOf<Result>(
  program: string,
  script: string,
  args: string[],
): Promise<Result> {
  const options = { maxBuffer: Number.POSITIVE_INFINITY };
  const { stdout } = await promisify(execFile)(program, [script, ...args], options);
  return JSON.parse(stdout.trim().split('\n').at(-1) as string) as Result;
}
