// XLA takes its flags from XLA_FLAGS, both in a plugin and inside libtensorflow.
import { readFileSync } from 'node:fs';

/** XLA's flags by name, without the dashes. */
export type XlaFlags = Record<string, string>;

/** The variable as the user had it, and as {@link setXlaFlags} last left it. */
let lastChange: { before: string | undefined; after: string | undefined } | undefined;

/** The value that the user's own `XLA_FLAGS` give to a flag. */
export function usersXlaFlag(name: string): string | undefined {
  const flag = new RegExp(`(?:^|\\s)--${name}=(?:"((?:\\\\.|[^"\\\\])*)"|'([^']*)'|(\\S*))`, 'g');
  const [, doubleQuoted, singleQuoted, bare] = [...usersFlags().matchAll(flag)].at(-1) ?? [];
  return doubleQuoted?.replace(/\\(.)/g, '$1') ?? singleQuoted ?? bare;
}

/** Appends flags to the user's own in `XLA_FLAGS`, replacing any that an earlier call added. */
export function setXlaFlags(flags: XlaFlags): void {
  const before = usersVariable();
  const added = Object.entries(flags).map(([name, value]) => `--${name}=${quote(value)}`);
  const after = added.length > 0 ? [usersFlags(), ...added].join(' ').trim() : before;
  if (after === undefined) delete process.env.XLA_FLAGS;
  else process.env.XLA_FLAGS = after;
  lastChange = { before, after };
}

function usersVariable(): string | undefined {
  const now = process.env.XLA_FLAGS;
  return lastChange && now === lastChange.after ? lastChange.before : now;
}

/** The variable holds either the flags or the name of a file of them. */
function usersFlags(): string {
  const variable = usersVariable()?.trim() ?? '';
  return variable === '' || variable.startsWith('-') ? variable : readFileSync(variable, 'utf8');
}

function quote(value: string): string {
  return /[\s"'\\]/.test(value) ? `"${value.replace(/["\\]/g, '\\$&')}"` : value;
}
