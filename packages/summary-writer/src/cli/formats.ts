// Output formats for the commands.
import { SidelogError } from '@pkg/shared/errors';
import { describe, printable } from '@pkg/shared/text';
import { stringify } from 'csv-stringify/sync';

/** Rows of cells as lines for a terminal, with the columns lined up. */
export function alignedLines(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths = cells[0].map((_, i) =>
    cells.reduce((most, row) => Math.max(most, row[i].length), 0),
  );
  return cells.map(
    (row) =>
      `${row
        .map((cell, i) => cell.padEnd(widths[i]))
        .join('  ')
        .trimEnd()}\n`,
  );
}

/** Text as one cell. What a spreadsheet would run as a formula gets an apostrophe first. */
export function csvCell(value: string | string[] | string[][]): string {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  return stringify([[text]], { eof: false, escape_formulas: true, quoted_match: /\r/ });
}

/** JSON has no bytes, NaN or infinities, so they become strings: base64 and their names. */
export function toJson(value: unknown): unknown {
  if (typeof value === 'number') return Number.isFinite(value) ? value : String(value);
  if (value instanceof Uint8Array) return Buffer.from(value).toString('base64');
  if (Array.isArray(value)) return value.map(toJson);
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, toJson(part)]));
}

/** The error for tags that were asked for and never seen. */
export function noSuchTags(tags: string[]): SidelogError {
  const names = tags.map((name) => describe(name)).join(' or ');
  return new SidelogError('ERR_NOT_FOUND', `No tag is named ${names}; \`inspect\` lists the tags`);
}
