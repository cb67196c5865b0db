import { FusedKernel } from '../../../corrections/fused-kernels.js';
import type { Node } from '../graph/builder.js';
import { Operand } from '../graph/operand.js';
import { float, type Lowerings } from './lowering.js';

/**
 * TensorFlow's reserved `shared_name` for an anonymous variable, which belongs to one handle and is
 * freed with it.
 */
const ANONYMOUS = 'cd2c89b7-88b7-44c8-ad83-06c2a9158347';

export const ADAM: Lowerings = {
  // `ResourceApplyAdam` works on variables, so each update creates three temporary ones. The op
  // copies their tensors before it writes, because other references to those tensors exist.
  [FusedKernel.adamUpdate](inputs, _, builder) {
    const { weight, mean, meanSquare, gradient, rate, beta1, beta2, epsilon } = inputs;
    const dtype = { type: 'float32' } as const;
    const assignments: Node[] = [];
    const handles = [weight, mean, meanSquare].map(({ output, shape }) => {
      const attrs = { dtype, shape: { shape }, shared_name: ANONYMOUS };
      const [handle] = builder.statefulOp(
        'VarHandleOp',
        [],
        [{ shape: [], dtype: 'resource' }],
        attrs,
      ).outputs;
      assignments.push(builder.statefulOp('AssignVariableOp', [handle, output], [], { dtype }));
      return handle;
    });
    // Passing 0 for both beta powers turns the op's own bias correction off. `rate` and `epsilon`
    // already include that correction.
    const noPower = rate.like(0);
    const others = [noPower, noPower, rate, beta1, beta2, epsilon, gradient].map(
      (each) => float(each).output,
    );
    const update = builder.statefulOp(
      'ResourceApplyAdam',
      [...handles, ...others],
      [],
      { T: dtype },
      assignments,
    );
    return handles.map((handle) => {
      const { outputs } = builder.statefulOp('ReadVariableOp', [handle], [weight], { dtype }, [
        update,
      ]);
      return new Operand(builder, outputs[0]);
    });
  },
};
