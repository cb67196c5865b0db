// Tells the functions of TensorFlow.js from a user's. A user's function may close over values that
// change, so what it does can never be recorded once and reused.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

/** The packages that define ops, gradients, optimizers and layers. */
const PACKAGES = ['@tensorflow/tfjs', '@tensorflow/tfjs-core', '@tensorflow/tfjs-layers'];

const verdicts = new WeakMap<object, boolean>();
let sources: string[] | undefined;

/** Whether a function or class is part of TensorFlow.js, or is one of our corrections to it. */
export function isBuiltIn(code: object): boolean {
  let verdict = verdicts.get(code);
  if (verdict === undefined) {
    // A list made at start-up would not do: a user's module may have patched TensorFlow.js by then.
    const text = Function.prototype.toString.call(code);
    sources ??= readSources();
    verdict = sources.some((source) => source.includes(text));
    verdicts.set(code, verdict);
  }
  return verdict;
}

/** Declares that a function of ours depends only on its arguments and its object's fields. */
export function markBuiltIn<Code extends object>(code: Code): Code {
  verdicts.set(code, true);
  return code;
}

function readSources(): string[] {
  const require = createRequire(createRequire(import.meta.url).resolve('@tensorflow/tfjs'));
  return PACKAGES.map((name) => readFileSync(require.resolve(name), 'utf8'));
}
