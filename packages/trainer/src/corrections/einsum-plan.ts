import { SidelogError } from '@pkg/shared/errors';
import { parseEquation } from './einsum-equation.js';

/** An input of an einsum, or the product of several, with a label for each axis. */
export interface Term<Operand extends { shape: number[] }> {
  x: Operand;
  labels: string[];
}

/**
 * The product of two terms, as a batch of matrix products. A term must first be summed over any of
 * its labels that are in none of these four groups.
 */
export interface Contraction {
  /** The labels of both terms that the result has too. */
  batch: string[];
  /** The other labels of both terms. */
  summed: string[];
  /** The labels of the result that only the first term has. */
  rows: string[];
  /** Those that only the second has. */
  columns: string[];
  /** The lengths of these labels' axes. An axis of length 1 is broadcast. */
  sizesOf(labels: string[]): number[];
}

/**
 * Multiplies the inputs of an einsum from left to right.
 *
 * @param multiply Gives the axes in the order of batch, rows and columns.
 * @returns The product, and the labels that the result must have.
 */
export function contractAll<Operand extends { shape: number[] }>(
  equation: string,
  operands: Operand[],
  multiply: (a: Term<Operand>, b: Term<Operand>, contraction: Contraction) => Operand,
): [product: Term<Operand>, output: string[]] {
  const { inputs, output } = parseEquation(
    equation,
    operands.map(({ shape }) => shape.length),
  );
  const terms = operands.map((x, index) => ({ x, labels: inputs[index] }));
  checkSizes(equation, terms);
  const product = terms.reduce((a, b, index) => {
    const contraction = contractionOf(a, b, [...output, ...inputs.slice(index + 1).flat()]);
    const { batch, rows, columns } = contraction;
    return { x: multiply(a, b, contraction), labels: [...batch, ...rows, ...columns] };
  });
  return [product, output];
}

function contractionOf<Operand extends { shape: number[] }>(
  a: Term<Operand>,
  b: Term<Operand>,
  needed: string[],
): Contraction {
  const shared = a.labels.filter((label) => b.labels.includes(label));
  const isOwn = (label: string): boolean => !shared.includes(label) && needed.includes(label);
  const sizeIn = ({ x, labels }: Term<Operand>, label: string): number =>
    x.shape[labels.indexOf(label)] ?? 1;
  const sizeOf = (label: string): number => sizeIn(sizeIn(a, label) === 1 ? b : a, label);
  return {
    batch: shared.filter((label) => needed.includes(label)),
    summed: shared.filter((label) => !needed.includes(label)),
    rows: a.labels.filter(isOwn),
    columns: b.labels.filter(isOwn),
    sizesOf: (labels) => labels.map(sizeOf),
  };
}

function checkSizes(equation: string, terms: Term<{ shape: number[] }>[]): void {
  const sizes = new Map<string, number>();
  for (const { x, labels } of terms) {
    for (const [axis, label] of labels.entries()) {
      const [size, known] = [x.shape[axis], sizes.get(label) ?? 1];
      if (known === 1) sizes.set(label, size);
      else if (size !== 1 && size !== known) {
        throw new SidelogError(
          'ERR_INVALID_ARGUMENT',
          `einsum: in '${equation}', axes of length ${known} and ${size} have the same label`,
        );
      }
    }
  }
}
