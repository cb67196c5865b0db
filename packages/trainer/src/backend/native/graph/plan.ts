import type * as tf from '@tensorflow/tfjs';
import type { Program } from '../../device.js';
import type { Elements, Spec } from '../../graph.js';
import { interpret } from '../../interpret.js';
import { lowerKernel } from '../lowerings/table.js';
import { Builder, type ElementType, type Node, type Output } from './builder.js';
import { mergeProducts } from './merge-products.js';
import { Operand } from './operand.js';

/** A program, lowered to TensorFlow ops. It gives the same bits op by op as in a session. */
export interface Plan {
  /** One for each of the program's inputs. */
  readonly inputs: Output[];
  /** The constants and ops that the outputs need, each after its inputs. */
  readonly nodes: Node[];
  /** No tensor appears twice here, and none is also an input. */
  readonly outputs: Output[];
  /** No node or output has a higher id. */
  readonly lastId: number;
}

export function planOf({ graph, feeds }: Program, hasOneDnn: boolean): Plan {
  const builder = new Builder(hasOneDnn);
  const specs = graph.instructions.flatMap((each) => (each.kind === 'input' ? each.spec : []));
  const operands = specs.map(({ shape, dtype, size }, index) => {
    const feed = feeds[index];
    const isFill = feed.kind === 'packed' && feed.words !== size;
    const type = { shape: isFill ? [] : shape, dtype: dtype as ElementType };
    return new Operand(builder, builder.placeholder(type)).broadcastTo(shape);
  });
  const inputs = operands.map(({ stored }) => stored);

  const results = interpret(graph, operands, {
    constant: (elements, spec) => constant(builder, elements, spec),
    kernel: (call, given) => lowerKernel(builder, call, given),
  });
  const taken = new Set(inputs);
  const outputs = results.map(({ output }) => {
    let own = output;
    while (taken.has(own)) own = builder.op('Identity', [own], own);
    taken.add(own);
    return own;
  });
  mergeProducts(builder, neededNodes(builder, outputs), outputs);
  return { inputs, nodes: neededNodes(builder, outputs), outputs, lastId: builder.lastId };
}

function constant(builder: Builder, elements: Elements, { shape, dtype }: Spec): Operand {
  const numbers = typeof elements === 'number' ? [elements] : withoutRepeats(elements);
  const type = { shape: numbers.length === 1 ? [] : shape, dtype: dtype as ElementType };
  return new Operand(builder, builder.constant(numbers, type)).broadcastTo(shape);
}

/**
 * Reduces the elements to one number if all are equal. A small tensor from `tf.zeros` arrives as a
 * full array.
 */
function withoutRepeats(elements: tf.TypedArray): ArrayLike<number> {
  return elements.every((element: number) => Object.is(element, elements[0]))
    ? [elements[0] ?? 0]
    : elements;
}

/**
 * The nodes that the outputs depend on, without the placeholders. They keep the order in which they
 * were added, except that a node moves ahead of any that uses it: `mergeProducts` gives old nodes
 * new inputs.
 */
function neededNodes({ nodes, lastId }: Builder, outputs: Output[]): Node[] {
  const isWanted = new Uint8Array(lastId + 1);
  const unvisited = outputs.map(({ node }) => node);
  const want = (node: Node): unknown => unvisited.push(node);
  for (let node = unvisited.pop(); node; node = unvisited.pop()) {
    if (!isWanted[node.id]) forEachDependency(node, want);
    isWanted[node.id] = 1;
  }
  const ordered: Node[] = [];
  const place = (node: Node): void => {
    if (!isWanted[node.id] || node.op === 'Placeholder') return;
    isWanted[node.id] = 0;
    forEachDependency(node, place);
    ordered.push(node);
  };
  nodes.forEach(place);
  return ordered;
}

function forEachDependency({ inputs, controlInputs }: Node, visit: (node: Node) => unknown): void {
  for (const { node } of inputs) visit(node);
  controlInputs?.forEach(visit);
}
