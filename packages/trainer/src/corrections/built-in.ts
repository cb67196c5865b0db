// Tells the functions of TensorFlow.js from a user's. A user's function may close over values that
// change, so what it does can never be recorded once and reused.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

/** The packages that define ops, gradients, optimizers and layers. */
const PACKAGES = ['@tensorflow/tfjs', '@tensorflow/tfjs-core', '@tensorflow/tfjs-layers'];

const verdicts = new WeakMap<object, boolean>();
/** In the source text, the methods of one class lie within about this many characters. */
const NEARBY = 20_000;

let source: string | undefined;
let lastFound = 0;

/** Whether a function or class is part of TensorFlow.js, or is one of our corrections to it. */
export function isBuiltIn(code: object): boolean {
  let verdict = verdicts.get(code);
  if (verdict === undefined) {
    // A list made at start-up would not do: a user's module may have patched TensorFlow.js by then.
    verdict = isInSource(Function.prototype.toString.call(code));
    verdicts.set(code, verdict);
  }
  return verdict;
}

/** Declares that a function of ours depends only on its arguments and its object's fields. */
export function markBuiltIn<Code extends object>(code: Code): Code {
  verdicts.set(code, true);
  return code;
}

function isInSource(text: string): boolean {
  source ??= readSource();
  // Callers ask about one class's methods in a row, so the search starts near the last match.
  const near = source.indexOf(text, lastFound - NEARBY);
  const found = near >= 0 ? near : source.indexOf(text);
  if (found >= 0) lastFound = found;
  return found >= 0;
}

function readSource(): string {
  const require = createRequire(createRequire(import.meta.url).resolve('@tensorflow/tfjs'));
  return PACKAGES.map((name) => readFileSync(require.resolve(name), 'utf8')).join('');
}
