import type { Contents } from '../protocol/jobs.js';
import { LIMITS } from '../protocol/limits.js';
import { checkLimit, invalid } from './checks.js';
import { type Checked, readLogOptions } from './options.js';

/** One cell of a table. */
export type Cell = string | number | boolean | bigint;

/** Markdown, or a list or table of it. */
export type TextInput = Cell | readonly Cell[] | readonly (readonly Cell[])[];

function toCell(what: string, cell: unknown): string {
  if (!['string', 'number', 'boolean', 'bigint'].includes(typeof cell)) {
    throw invalid(what, 'a string, a number or a boolean', cell);
  }
  return String(cell);
}

/** Reads rows of equal length. A bare cell counts as a row of one. */
export function toRows(what: string, rows: ArrayLike<unknown>): string[][] {
  const cellName = `each cell of ${what}`;
  const table = Array.from(rows, (row) =>
    Array.isArray(row)
      ? Array.from(row, (cell) => toCell(cellName, cell))
      : [toCell(cellName, row)],
  );
  const odd = table.find((row) => row.length !== table[0].length);
  if (odd) throw invalid(`each row of ${what}`, `${table[0].length} cells long`, odd);
  return table;
}

export function checkText(text: unknown, given: unknown): Checked<Contents['text']> {
  const content = Array.isArray(text)
    ? toTable(text)
    : { cells: [toCell('the text', text)], shape: [] };
  const length = content.cells.reduce((sum, cell) => sum + cell.length, 0);
  checkLimit('characters', length, LIMITS.textLength);
  return { options: readLogOptions(given), content };
}

function toTable(list: unknown[]): Contents['text'] {
  const rows = toRows('the table', list);
  const shape = Array.isArray(list[0]) ? [rows.length, rows[0].length] : [rows.length];
  return { cells: rows.flat(), shape };
}
