import {
  type AttrValue,
  ConfigProto,
  type FunctionDef,
  type NodeDef,
  SavedModel,
} from '../../generated/saved-model.js';
import { AttrType, DataType, type OpAttr } from '../backend/native/binding.js';
import { OP_RULES } from './ops.js';
import type { Operand } from './trace.js';
import type { Work } from './work.js';

type Node = NodeDef.$Shape;
type Attr = AttrValue.$Shape;

/** A SavedModel, and the names that the binding needs to load and run it. */
export interface EncodedModel {
  bytes: Uint8Array;
  tag: string;
  /** The feeds in order, and last the vector of scalars. */
  inputNames: string;
  outputNames: string;
}

const TAG = 'step';
const FUNCTION = 'step';

/**
 * Encodes the work as a SavedModel that runs exactly its ops.
 *
 * Grappler, TensorFlow's optimiser, would reorder sums and fuse ops, which changes the rounding,
 * and the binding takes no session options to stop it with. A `PartitionedCall` does, so the ops
 * are the body of a function that is called with Grappler off. The function's attributes keep the
 * session's own Grappler from inlining it and from rewriting it in the library.
 */
export function encodeSavedModel(work: Work): EncodedModel {
  const { definition, inputs, outputs } = defineFunction(work);
  const config = ConfigProto.encode({
    graphOptions: { rewriteOptions: { disableMetaOptimizer: true } },
  }).finish();
  const placeholders = inputs.map(
    ({ name, type }): Node => ({ name, op: 'Placeholder', attr: { dtype: { type } } }),
  );
  const call: Node = {
    name: 'call',
    op: 'PartitionedCall',
    input: inputs.map(({ name }) => name),
    attr: {
      f: { func: { name: FUNCTION } },
      Tin: { list: { type: inputs.map(({ type }) => type) } },
      Tout: { list: { type: outputs.map(({ type }) => type) } },
      config_proto: { s: config },
    },
  };
  const attr = { _noinline: { b: true }, _tf_data_function: { b: true } };
  const graphDef = {
    node: [...placeholders, call],
    library: { function: [{ ...definition, attr }] },
  };
  return {
    bytes: SavedModel.encode({ metaGraphs: [{ metaInfoDef: { tags: [TAG] }, graphDef }] }).finish(),
    tag: TAG,
    inputNames: inputs.map(({ name }) => `${name}:0`).join(),
    outputNames: outputs.map((_, index) => `call:${index}`).join(),
  };
}

interface Argument {
  name: string;
  type: number;
}

function defineFunction({ ops, scalars, fetches }: Work): {
  definition: FunctionDef.$Shape;
  inputs: Argument[];
  outputs: Argument[];
} {
  const nodes: Node[] = [];
  const inputs: Argument[] = [];
  const results: Argument[] = [];
  const constants = new Set<string>();

  const nameOf = (input: Operand): string => {
    switch (input.kind) {
      case 'result':
        return results[input.index].name;
      case 'scalar':
        return `unpacked:output:${input.index}`;
      case 'feed':
        inputs[input.index] = { name: `feed${input.index}`, type: input.dtype };
        return inputs[input.index].name;
      case 'constant': {
        const name = `constant/${input.shape.join('x')}/${input.values.join('_')}`;
        if (!constants.has(name)) nodes.push(constantNode(name, input.shape, input.values));
        constants.add(name);
        return `${name}:output:0`;
      }
    }
  };

  ops.forEach((op, position) => {
    const name = `op${position}`;
    const attr = Object.fromEntries(op.attrs.map((each) => [each.name, attrValue(each)]));
    nodes.push({ name, op: op.name, input: op.inputs.map(nameOf), attr });
    const names = OP_RULES.get(op.name)?.outputs ?? [];
    op.outputs.forEach(({ dtype }, index) => {
      const output = names.length > 1 ? `${names[index]}:0` : `${names[0]}:${index}`;
      results.push({ name: `${name}:${output}`, type: dtype });
    });
  });

  inputs.push({ name: 'scalars', type: DataType.float32 });
  const unpack = { T: { type: DataType.float32 }, num: { i: scalars.length } };
  nodes.push({ name: 'unpacked', op: 'Unpack', input: ['scalars'], attr: unpack });

  const outputs = fetches.map((index) => ({ name: `fetch${index}`, type: results[index].type }));
  const ret = Object.fromEntries(fetches.map((index) => [`fetch${index}`, results[index].name]));
  const signature = { name: FUNCTION, inputArg: inputs, outputArg: outputs };
  return { definition: { signature, nodeDef: nodes, ret }, inputs, outputs };
}

function constantNode(name: string, shape: number[], values: Int32Array): Node {
  const dtype = DataType.int32;
  const tensor = {
    dtype,
    tensorShape: { dim: shape.map((size) => ({ size })) },
    intVal: [...values],
  };
  return { name, op: 'Const', attr: { dtype: { type: dtype }, value: { tensor } } };
}

function attrValue({ name, type, value }: OpAttr): Attr {
  switch (type) {
    case AttrType.string:
      return { s: Buffer.from(value as string) };
    case AttrType.int:
      return Array.isArray(value) ? { list: { i: value as number[] } } : { i: value as number };
    case AttrType.float:
      return { f: value as number };
    case AttrType.bool:
      return { b: value as boolean };
    case AttrType.type:
      return { type: value as number };
    default:
      throw new TypeError(`the attribute ${name} is of an unknown kind`);
  }
}
