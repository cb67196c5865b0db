import { type PlainError, toPlainError } from '@pkg/shared/errors';

interface Task {
  module: string;
  name: string;
  args: unknown[];
}

/** Calls a function of a module. Structured cloning would drop an error's code, so errors are results. */
export default async function run({
  module,
  name,
  args,
}: Task): Promise<{ result: unknown } | { error: PlainError }> {
  try {
    return { result: await (await import(module))[name](...args) };
  } catch (error) {
    return { error: toPlainError(error, 'ERR_CHECKPOINT') };
  }
}
