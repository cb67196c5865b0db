// The gradient of a weight that is used in a loop is a sum with one small matrix product for each
// iteration: x₁ᵀ·dy₁ + x₂ᵀ·dy₂ + … Stacking all the x, and all the dy, gives the same sum as a
// single product.
import type { Builder, Node, Output } from './builder.js';

/** A product with more rows than this is efficient already, so stacking is not worth the copy. */
const MAX_ROWS = 256;
const MIN_TERMS = 3;

/** Replaces each sum of small products with one stacked product. It changes the nodes in place. */
export function mergeProducts(builder: Builder, nodes: Node[], outputs: Output[]): void {
  const uses = new Int32Array(builder.lastId + 1);
  for (const { id } of outputs) uses[id]++;
  for (const { inputs } of nodes) for (const { id } of inputs) uses[id]++;

  /** The products that each node is the sum of. */
  const sums = new Map<Node, Node[]>();
  for (const node of nodes) {
    if (isSmallProduct(node)) sums.set(node, [node]);
    if (node.op !== 'AddV2') continue;
    const isMergeable = (input: Output): boolean =>
      sums.has(input.node) &&
      uses[input.id] === 1 &&
      String(input.shape) === String(node.outputs[0].shape);
    if (!node.inputs.every(isMergeable)) continue;
    const [terms, more] = node.inputs.map((input) => sums.get(input.node) as Node[]);
    for (const input of node.inputs) sums.delete(input.node);
    for (const term of more) terms.push(term);
    sums.set(node, terms);
  }

  for (const [sum, terms] of sums) {
    if (terms.length < MIN_TERMS) continue;
    const inputs = [0, 1].map((side) =>
      stackRows(
        builder,
        terms.map((term) => term.inputs[side]),
      ),
    );
    Object.assign(sum, { op: terms[0].op, inputs, attrs: terms[0].attrs });
  }
}

function isSmallProduct({ op, attrs, inputs }: Node): boolean {
  if (op !== 'BatchMatMulV2' || !attrs.adj_x || attrs.adj_y) return false;
  return inputs.every(({ shape }) => shape.length === 2 && shape[0] <= MAX_ROWS);
}

function stackRows(builder: Builder, matrices: Output[]): Output {
  const rows = matrices.reduce((total, { shape }) => total + shape[0], 0);
  const type = { shape: [rows, matrices[0].shape[1]], dtype: matrices[0].dtype };
  return builder.op('ConcatV2', [...matrices, builder.integers(0)], type, {
    N: matrices.length,
    T: { type: type.dtype },
  });
}
