// A classification report as a terminal and TensorBoard show it.
import type { ClassificationReport } from './class-report.js';

const SCORE_KEYS = ['precision', 'recall', 'f1', 'auc'] as const;
/** The side of the heat map in pixels, unless it has more classes than that. */
const HEAT_MAP_SIDE = 320;
const DARKEST = [8, 48, 107];
const MAX_MISTAKES = 50;

/** A row of headings, and a row for each class. */
export function classRows({ classes, metrics }: ClassificationReport): string[][] {
  const keys = SCORE_KEYS.filter((key) => key in metrics);
  return [
    ['class', ...keys, 'samples'],
    ...classes.map((scores) => [
      scores.name,
      ...keys.map((key) => scores[key]?.toFixed(3) ?? ''),
      String(scores.support),
    ]),
  ];
}

/** A row for each true class, and a column for each predicted class. */
export function confusionRows({ classes, confusion = [] }: ClassificationReport): string[][] {
  const names = classes.map(({ name }) => name);
  return [
    ['true ↓ guessed →', ...names],
    ...confusion.map((counts, truth) => [names[truth], ...counts.map(String)]),
  ];
}

/** The commonest mistakes, for a confusion matrix that is too large to read as a table. */
export function mistakeRows({ classes, confusion = [] }: ClassificationReport): string[][] {
  const mistakes: { truth: number; guess: number; count: number }[] = [];
  for (const [truth, counts] of confusion.entries()) {
    counts.forEach((count, guess) => {
      if (count > 0 && guess !== truth) mistakes.push({ truth, guess, count });
    });
  }
  const commonest = mistakes.sort((a, b) => b.count - a.count).slice(0, MAX_MISTAKES);
  return [
    ['true', 'guessed', 'samples'],
    ...commonest.map(({ truth, guess, count }) => [
      classes[truth].name,
      classes[guess].name,
      String(count),
    ]),
  ];
}

/** Lines in which the columns are aligned: the first to the left, the others to the right. */
export function alignedLines(rows: string[][]): string[] {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  return rows.map((row) =>
    row
      .map((cell, at) => (at === 0 ? cell.padEnd(widths[at]) : cell.padStart(widths[at])))
      .join('  '),
  );
}

/** A Markdown table, in which a class's name stays plain text whatever it holds. */
export function markdownTable([headings, ...rows]: string[][]): string {
  const plain = (cell: string): string =>
    cell.replace(/[\\`*_[\]<>&|~!\p{Cc}]/gu, (character) => `&#${character.charCodeAt(0)};`);
  const rule = headings.map((_, column) => (column === 0 ? ':--' : '--:'));
  return [headings, rule, ...rows].map((row) => `| ${row.map(plain).join(' | ')} |`).join('\n');
}

/** The confusion matrix as a picture. A darker cell has a larger fraction of its row. */
export function heatMap(confusion: number[][]): { data: Uint8ClampedArray; shape: number[] } {
  const cell = Math.max(1, Math.floor(HEAT_MAP_SIDE / confusion.length));
  const side = cell * confusion.length;
  const data = new Uint8ClampedArray(3 * side * side);
  for (const [truth, counts] of confusion.entries()) {
    const support = counts.reduce((sum, count) => sum + count) || 1;
    for (let y = truth * cell; y < (truth + 1) * cell; y++) {
      for (let x = 0; x < side; x++) {
        // The square root makes rare mistakes visible.
        const depth = Math.sqrt(counts[Math.floor(x / cell)] / support);
        for (let channel = 0; channel < 3; channel++)
          data[3 * (y * side + x) + channel] = 255 - depth * (255 - DARKEST[channel]);
      }
    }
  }
  return { data, shape: [side, side, 3] };
}
