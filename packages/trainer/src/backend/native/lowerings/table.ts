import * as tf from '@tensorflow/tfjs';
import type { KernelTraits } from '../../device.js';
import { gatherBound, type IndexBound, type KernelCall, specOf } from '../../graph.js';
import { Builder, type ElementType } from '../graph/builder.js';
import { Operand } from '../graph/operand.js';
import { ADAM } from './adam.js';
import { ELEMENTWISE } from './elementwise.js';
import { INDEXING } from './indexing.js';
import type { Lowerings } from './lowering.js';
import { NORMALISATIONS } from './normalisations.js';
import { PRODUCTS } from './products.js';
import { RANDOM } from './random.js';
import { REDUCTIONS } from './reductions.js';
import { SHAPES } from './shapes.js';
import { WINDOWS } from './windows.js';

/** Every kernel that can be part of a program. */
export const LOWERINGS: Lowerings = {
  ...ELEMENTWISE,
  ...REDUCTIONS,
  ...SHAPES,
  ...INDEXING,
  ...PRODUCTS,
  ...WINDOWS,
  ...NORMALISATIONS,
  ...RANDOM,
  ...ADAM,
};

/** Several of TensorFlow's ops fail above this rank. */
const MAX_RANK = 8;

export function lowerKernel(
  builder: Builder,
  { kernel, inputNames, attrs }: KernelCall,
  operands: Operand[],
): Operand[] {
  const inputs: Record<string, Operand> = {};
  for (const [index, name] of inputNames.entries()) inputs[name] = operands[index];
  const lowered = LOWERINGS[kernel](inputs, attrs as never, builder);
  return Array.isArray(lowered) ? lowered : [lowered];
}

/**
 * Finds a call's output shapes and types by lowering it into a throwaway graph. Returns nothing if
 * the call cannot be lowered.
 */
export function describeKernel(call: KernelCall, hasOneDnn: boolean): KernelTraits | undefined {
  if (!Object.hasOwn(LOWERINGS, call.kernel)) return undefined;
  if (call.inputs.some(({ shape }) => shape.length > MAX_RANK)) return undefined;
  const builder = new Builder(hasOneDnn);
  const operands = call.inputs.map(
    ({ shape, dtype }) =>
      new Operand(builder, builder.placeholder({ shape, dtype: dtype as ElementType })),
  );
  let outputs: Operand[];
  try {
    outputs = lowerKernel(builder, call, operands);
    for (const { shape } of outputs) tf.util.assertNonNegativeIntegerDimensions(shape);
  } catch {
    return undefined;
  }
  return {
    outputs: outputs.map(({ shape, dtype }) => specOf(shape, dtype as tf.DataType)),
    bounds: boundsOf(call),
    isIdentity:
      operands.length === 1 &&
      outputs.length === 1 &&
      outputs[0].stored === operands[0].stored &&
      tf.util.arraysEqual(outputs[0].shape, operands[0].shape),
    agreesWithHost: false,
  };
}

function boundsOf(call: KernelCall): IndexBound[] | undefined {
  const { kernel, inputNames, attrs } = call;
  if (kernel === 'UnsortedSegmentSum') {
    const limit = attrs.numSegments as number;
    return [{ input: inputNames.indexOf('segmentIds'), limit, dropsNegatives: true }];
  }
  return kernel === 'GatherV2' ? [gatherBound(call)] : undefined;
}
