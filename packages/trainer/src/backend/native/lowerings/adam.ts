import { FusedKernel } from '../../../corrections/fused-kernels.js';
import type { Node } from '../graph/builder.js';
import { Operand } from '../graph/operand.js';
import { float, type Lowerings } from './lowering.js';

/** The name that gives a variable to its handle alone, and frees it with that. */
const ANONYMOUS = 'cd2c89b7-88b7-44c8-ad83-06c2a9158347';

export const ADAM: Lowerings = {
  // TensorFlow's op works on variables, which here last for one update. It copies their tensors
  // before it writes, since others hold those too.
  [FusedKernel.adamUpdate](inputs, _, builder) {
    const { weight, mean, meanSquare, gradient, rate, beta1, beta2, epsilon } = inputs;
    const dtype = { type: 'float32' } as const;
    const assignments: Node[] = [];
    const handles = [weight, mean, meanSquare].map(({ output, shape }) => {
      const attrs = { dtype, shape: { shape }, shared_name: ANONYMOUS };
      const [handle] = builder.effect(
        'VarHandleOp',
        [],
        [{ shape: [], dtype: 'resource' }],
        attrs,
      ).outputs;
      assignments.push(builder.effect('AssignVariableOp', [handle, output], [], { dtype }));
      return handle;
    });
    // Powers of 0 turn its own correction for the first steps off. The rate and epsilon have it.
    const noPower = rate.like(0);
    const others = [noPower, noPower, rate, beta1, beta2, epsilon, gradient].map(
      (each) => float(each).output,
    );
    const update = builder.effect(
      'ResourceApplyAdam',
      [...handles, ...others],
      [],
      { T: dtype },
      assignments,
    );
    return handles.map((handle) => {
      const { outputs } = builder.effect('ReadVariableOp', [handle], [weight], { dtype }, [update]);
      return new Operand(builder, outputs[0]);
    });
  },
};
