import {
  type AttrValue,
  ConfigProto,
  type FunctionDef,
  type NodeDef,
  SavedModel,
  type TensorShapeProto,
} from '../../../../generated/saved-model.js';
import { DataType } from '../binding.js';
import type { Attr, Node, Output } from './builder.js';
import { hasTypeAttr, outputName } from './op-signatures.js';
import type { Plan } from './plan.js';

/** A SavedModel, and the names that the binding needs to load and run it. */
export interface EncodedModel {
  bytes: Uint8Array;
  tag: string;
  inputNames: string;
  outputNames: string;
}

const TAG = 'step';
const FUNCTION = 'step';

/**
 * Encodes a plan as a SavedModel that runs exactly the plan's ops.
 *
 * Grappler, TensorFlow's graph optimiser, would reorder sums and fuse ops, which changes the
 * rounding. The binding takes no session options that could turn it off, but a `PartitionedCall` op
 * does. So the ops become the body of a function that is called with Grappler off. The function's
 * attributes stop the session's own Grappler from inlining the function, and from rewriting it in
 * the graph's function library.
 */
export function encodeSavedModel(plan: Plan): EncodedModel {
  const { inputs, outputs } = plan;
  const config = ConfigProto.encode({
    graphOptions: { rewriteOptions: { disableMetaOptimizer: true } },
  }).finish();
  const placeholders = inputs.map((input) => ({
    name: nameOf(input.node),
    op: 'Placeholder',
    attr: { dtype: { type: typeOf(input) } },
  }));
  const call: NodeDef.$Shape = {
    name: 'call',
    op: 'PartitionedCall',
    input: placeholders.map(({ name }) => name),
    attr: {
      f: { func: { name: FUNCTION } },
      Tin: { list: { type: inputs.map(typeOf) } },
      Tout: { list: { type: outputs.map(typeOf) } },
      config_proto: { s: config },
    },
  };
  const graphDef = { node: [...placeholders, call], library: { function: [functionOf(plan)] } };
  return {
    bytes: SavedModel.encode({ metaGraphs: [{ metaInfoDef: { tags: [TAG] }, graphDef }] }).finish(),
    tag: TAG,
    inputNames: placeholders.map(({ name }) => `${name}:0`).join(),
    outputNames: outputs.map((_, index) => `call:${index}`).join(),
  };
}

function functionOf({ inputs, nodes, outputs }: Plan): FunctionDef.$Shape {
  // `withSmallProducts` replaces a node with a copy that has the same id and another op. Outputs
  // still point to the original, so the op is looked up by id.
  const ops = new Map(nodes.map(({ id, op }) => [id, op]));
  const referenceTo = ({ id, node }: Output): string => {
    const op = ops.get(node.id);
    return op ? `${nameOf(node)}:${outputName(op, id - node.id - 1)}` : nameOf(node);
  };
  return {
    signature: {
      name: FUNCTION,
      inputArg: inputs.map((input) => ({ name: nameOf(input.node), type: typeOf(input) })),
      outputArg: outputs.map((output) => ({ name: `r${output.id}`, type: typeOf(output) })),
    },
    nodeDef: nodes.map((node) => nodeDefOf(node, referenceTo)),
    ret: Object.fromEntries(outputs.map((output) => [`r${output.id}`, referenceTo(output)])),
    attr: { _noinline: { b: true }, _tf_data_function: { b: true } },
  };
}

function nodeDefOf(node: Node, referenceTo: (output: Output) => string): NodeDef.$Shape {
  const { op, inputs, attrs, outputs, controlInputs = [], elements } = node;
  const attr = Object.fromEntries(
    Object.entries(attrs).map(([name, each]) => [name, encode(each)]),
  );
  if (hasTypeAttr(op)) attr.T ??= { type: typeOf(inputs[0]) };
  if (elements) {
    const dtype = typeOf(outputs[0]);
    const tensorShape = shapeProto(outputs[0].shape);
    attr.dtype = { type: dtype };
    attr.value = { tensor: { dtype, tensorShape, tensorContent: new Uint8Array(elements.buffer) } };
  }
  const input = [
    ...inputs.map(referenceTo),
    ...controlInputs.map((earlier) => `^${nameOf(earlier)}`),
  ];
  return { name: nameOf(node), op, input, attr };
}

function encode(attr: Attr): AttrValue.$Shape {
  if (typeof attr === 'string') return { s: Buffer.from(attr) };
  if (typeof attr === 'boolean') return { b: attr };
  if (typeof attr === 'number') return { i: attr };
  if (Array.isArray(attr)) return { list: { i: attr } };
  if ('shape' in attr) return { shape: shapeProto(attr.shape) };
  return 'float' in attr ? { f: attr.float } : { type: DataType[attr.type] };
}

function shapeProto(shape: number[]): TensorShapeProto.$Shape {
  return { dim: shape.map((size) => ({ size })) };
}

function nameOf({ id }: Node): string {
  return `n${id}`;
}

function typeOf({ dtype }: Output): number {
  return DataType[dtype];
}
