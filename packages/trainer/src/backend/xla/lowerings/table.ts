import type { KernelTraits } from '../../device.js';
import { gatherBound, type KernelCall, specOf } from '../../graph.js';
import { Builder } from '../hlo/builder.js';
import type { Operand, OpWriter } from '../hlo/operand.js';
import { dtypeOf, type ElementType, elementTypeOf, isFloat } from '../hlo/types.js';
import { CONVOLUTIONS } from './convolutions.js';
import { ELEMENTWISE } from './elementwise.js';
import { INDEXING } from './indexing.js';
import type { Lowerings } from './lowering.js';
import { NORMALISATIONS } from './normalisations.js';
import { PLUMBING } from './plumbing.js';
import { POOLS } from './pools.js';
import { PRODUCTS } from './products.js';
import { RANDOM } from './random.js';
import { REDUCTIONS } from './reductions.js';
import { RESIZING } from './resizing.js';
import { SHAPES } from './shapes.js';

/** Every kernel that runs on the device. */
export const LOWERINGS: Lowerings = {
  ...ELEMENTWISE,
  ...REDUCTIONS,
  ...SHAPES,
  ...INDEXING,
  ...PRODUCTS,
  ...CONVOLUTIONS,
  ...POOLS,
  ...NORMALISATIONS,
  ...RESIZING,
  ...RANDOM,
  ...PLUMBING,
};

/** The plain JavaScript kernels whose results match the device's, so that they can replace them. */
const AGREE_WITH_HOST = new Set([
  // In plain JavaScript, `FloorDiv` returns integers even for floats, and `Cumsum` and `Cumprod`
  // fail on a negative axis.
  ...Object.keys({ ...ELEMENTWISE, ...REDUCTIONS }).filter(
    (kernel) => !['FloorDiv', 'Cumsum', 'Cumprod'].includes(kernel),
  ),
  ...['Reshape', 'ExpandDims', 'Transpose', 'Reverse', 'Tile', 'Concat', 'Pack', 'SplitV'],
  ...['Unpack', 'Slice', 'PadV2', 'GatherV2', 'OneHot'],
]);

/** Lowers a kernel call. If `mixed` is set, it computes in the kernel's `Precision`. */
export function lowerKernel(
  builder: OpWriter,
  { kernel, inputNames, attrs }: KernelCall,
  operands: Operand[],
  mixed: boolean,
): Operand[] {
  const { lower, precision } = LOWERINGS[kernel];
  const inputs =
    mixed && precision === 'unchanged'
      ? operands
      : castFloats(operands, mixed && precision === 'half' ? 'bf16' : 'f32');
  const named = Object.fromEntries(inputNames.map((name, index) => [name, inputs[index]]));
  const outputs = [lower(named, attrs as never, builder)].flat();
  const isRounded = mixed && precision === 'rounded' && isMostlyHalf(operands);
  return isRounded ? castFloats(outputs, 'bf16') : outputs;
}

/** Finds a call's output shapes and types by lowering it into a throwaway function. */
export function describeKernel(call: KernelCall): KernelTraits | undefined {
  const { kernel, inputs, attrs } = call;
  const isToHostType = kernel === 'Cast' && ['string', 'complex64'].includes(attrs.dtype as string);
  if (!Object.hasOwn(LOWERINGS, kernel) || isToHostType) return undefined;
  const builder = new Builder(true);
  const operands = inputs.map(({ shape, dtype }) =>
    builder.parameter({ shape, type: elementTypeOf(dtype) }),
  );
  const outputs = lowerKernel(builder, call, operands, false);
  return {
    outputs: outputs.map(({ shape, type }) => specOf(shape, dtypeOf(type))),
    bounds: kernel === 'GatherV2' ? [gatherBound(call)] : undefined,
    isIdentity:
      operands.length === 1 &&
      outputs[0] === operands[0] &&
      outputs.length === 1 &&
      !(kernel in PLUMBING),
    agreesWithHost: AGREE_WITH_HOST.has(kernel),
  };
}

function castFloats(operands: Operand[], type: ElementType): Operand[] {
  return operands.map((operand) => (isFloat(operand.type) ? operand.cast(type) : operand));
}

/**
 * Whether the largest float inputs are all bfloat16. Smaller ones do not count, so that a float32
 * bias or scalar does not widen an activation.
 */
function isMostlyHalf(operands: Operand[]): boolean {
  const floats = operands.filter(({ type }) => isFloat(type));
  const weightOf = ({ isBroadcast, size }: Operand): number => (isBroadcast ? 0 : size);
  const largest = Math.max(...floats.map(weightOf));
  const deciding = floats.filter((operand) => weightOf(operand) === largest);
  return deciding.length > 0 && deciding.every(({ type }) => type === 'bf16');
}
