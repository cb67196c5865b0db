import { inspect } from 'node:util';

/** Users' text for one terminal line: control characters are spelt out, not obeyed. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** A short, one-line description of any value, for the "got" half of an error message. */
export function describe(value: unknown): string {
  return printable(
    inspect(value, {
      depth: 1,
      maxArrayLength: 6,
      maxStringLength: 120,
      breakLength: Number.POSITIVE_INFINITY,
      compact: true,
    }),
  );
}

/** Quotes one word of a command that the user is told to run in a POSIX shell. */
export function shellQuote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
