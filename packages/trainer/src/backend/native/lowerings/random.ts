import { DeviceKernel, type Distribution } from '../../device.js';
import { Operand } from '../graph/operand.js';
import type { Lowerings } from './lowering.js';

/** The results of these ops depend only on the seed, however the work is split among threads. */
const OPS: Record<Distribution, string> = {
  uniform: 'StatelessRandomUniform',
  normal: 'StatelessRandomNormal',
  truncatedNormal: 'StatelessTruncatedNormal',
};

export const RANDOM: Lowerings = {
  [DeviceKernel.random]({ seed }, attrs: { distribution: Distribution; shape: number[] }, builder) {
    const { distribution, shape } = attrs;
    const inputs = [builder.integers(shape), seed.broadcastTo([2]).output];
    const types = { dtype: { type: 'float32' }, Tseed: { type: 'int32' } } as const;
    const output = builder.op(OPS[distribution], inputs, { shape, dtype: 'float32' }, types);
    return new Operand(builder, output);
  },
};
