import { SidelogError } from '@pkg/shared/errors';

const LETTERS = [...'ZYXWVUTSRQPONMLKJIHGFEDCBAzyxwvutsrqponmlkjihgfedcba'];

/** The label of each axis of an einsum's inputs and output. */
export interface Equation {
  inputs: string[][];
  output: string[];
}

/** Parses an equation for inputs of these ranks. It expands `...`, and infers a missing output. */
export function parseEquation(equation: string, ranks: number[]): Equation {
  const [left, right] = equation.replace(/\s/g, '').split('->');
  const terms = left.split(',');
  const hidden = terms.map((term, index) => ranks[index] - term.replace('...', '').length);
  const spare = LETTERS.filter((letter) => !equation.includes(letter));
  const spell = (term: string, count: number): string[] => [
    ...term.replace('...', spare.slice(0, count).reverse().join('')),
  ];
  const inputs = terms.map((term, index) => spell(term, hidden[index]));
  const fits = (labels: string[], index: number): boolean =>
    labels.length === ranks[index] && isDistinct(labels);
  if (inputs.length !== ranks.length || !inputs.every(fits)) {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `einsum: '${equation}' must give each axis of its inputs, of rank ${ranks.join(' and ')}, a label of its own. For a diagonal, multiply by tf.eye`,
    );
  }
  const once = [...left].filter((label) => /\w/.test(label) && left.split(label).length === 2);
  const output = spell(right ?? `...${once.sort().join('')}`, Math.max(...hidden));
  if (!isDistinct(output) || !output.every((label) => inputs.flat().includes(label))) {
    throw new SidelogError(
      'ERR_INVALID_ARGUMENT',
      `einsum: the output of '${equation}' may have only labels of its inputs, and each only once`,
    );
  }
  return { inputs, output };
}

function isDistinct(labels: string[]): boolean {
  return new Set(labels).size === labels.length;
}
