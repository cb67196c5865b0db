// Waking a second thread takes longer than a small matrix product does. `MatMul` keeps small
// products on one thread, and `BatchMatMulV2` does not. But oneDNN's code for `MatMul` moves its
// stack into the heap, so a signal that arrives meanwhile corrupts memory. `MatMul` is therefore
// safe only on a session's threads, which get no signals.
import type { Node } from './builder.js';
import type { Plan } from './plan.js';

/** Up to about this many elements in all three matrices, `MatMul` stays on one thread. */
const MAX_ELEMENTS = 2 ** 18;
/**
 * Within these sizes the two ops add in the same order, and so round alike. `Executable` checks
 * that when it opens the session.
 */
const MAX_INNER = 256;
const MIN_SIDE = 8;
const MIN_RESULT = 512;

/** The plan with `MatMul` for each small product, or nothing if it has none. */
export function withSmallProducts(plan: Plan): Plan | undefined {
  const nodes = plan.nodes.map((node) => asSmallProduct(node) ?? node);
  return nodes.some(({ op }) => op === 'MatMul') ? { ...plan, nodes } : undefined;
}

function asSmallProduct(node: Node): Node | undefined {
  const { op, inputs, attrs, outputs } = node;
  if (op !== 'BatchMatMulV2' || inputs.some(({ shape }) => shape.length > 2)) return undefined;
  const [rows, columns] = outputs[0].shape;
  const inner = inputs[0].shape[attrs.adj_x ? 0 : 1];
  const fits =
    inner <= MAX_INNER &&
    Math.min(rows, columns) >= MIN_SIDE &&
    rows * columns >= MIN_RESULT &&
    rows * columns + inner * (rows + columns) <= MAX_ELEMENTS;
  const flags = { transpose_a: attrs.adj_x, transpose_b: attrs.adj_y };
  return fits ? { ...node, op: 'MatMul', attrs: flags } : undefined;
}
