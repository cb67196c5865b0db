// The kernels that the lazy backend uses for its own needs.
import { DeviceKernel } from '../../device.js';
import { concatenate } from '../hlo/operand.js';
import { arrayText } from '../hlo/types.js';
import { toNumber } from './elementwise.js';
import { type Lowerings, withPrecision } from './lowering.js';

export const PLUMBING: Lowerings = withPrecision('full', {
  // XLA copies a parameter that is also a result.
  [DeviceKernel.copy]: (inputs) => Object.values(inputs),
  // The precision 'full' has already cast the input to float32.
  [DeviceKernel.widen]: ({ x }) => x,
  [DeviceKernel.packScalars]: (inputs) =>
    concatenate(
      Object.values(inputs).map((scalar) => toNumber(scalar).bitcast('i32').reshape([1])),
      0,
    ),
  [DeviceKernel.dynamicSlice]({ x, begin }, { size }: { size: number[] }, builder) {
    const starts = size.map((_, axis) => begin.sliceAxis(0, axis, 1).reshape([]));
    const attributes = `slice_sizes = ${arrayText(size)}`;
    return builder.op(
      'dynamic_slice',
      [x, ...starts],
      { shape: size, type: x.type },
      { attributes },
    );
  },
});
