// Corrects ops that are built from other ops or use `customGrad`. They have no registered gradient
// that could be replaced, so the engine's methods are wrapped instead.
import * as tf from '@tensorflow/tfjs';
import { canFuse, FusedKernel } from './fused-kernels.js';
import { runKernel } from './shapes.js';

type Forward = (...args: unknown[]) => { value: tf.Tensor };

/** A call of a kernel, or of a `customGrad`, which has a `forwardFunc`. */
interface KernelCall {
  inputs: tf.NamedTensorMap;
  attrs?: { pad?: unknown };
  forwardFunc?(...args: unknown[]): tf.Tensor;
}

/** The private methods of the engine that are replaced here. */
interface Internals {
  addTapeNode(kernelName: string, ...rest: unknown[]): void;
  runKernelFunc(call: KernelCall): unknown;
}

/** Runs the op without its `customGrad`, so that its kernel's registered gradient applies. */
const throughKernel = (forward: Forward, inputs: tf.Tensor[]): tf.Tensor =>
  forward(...inputs, () => {}).value;

const fusedLogSoftmax = (_: Forward, [logits]: tf.Tensor[]): tf.Tensor =>
  runKernel(FusedKernel.logSoftmax, { logits: tf.cast(logits, 'float32') });

/** Replacements for ops that use `customGrad`, by the name of the scope that the op opens. */
const OPS: Record<string, (forward: Forward, inputs: tf.Tensor[]) => tf.Tensor> = {
  // The gradients of these three fail on broadcasting, dilation, channels first or an image without
  // a batch axis.
  fusedMatMul__op: throughKernel,
  fusedConv2d__op: throughKernel,
  fusedDepthwiseConv2d__op: throughKernel,

  // Its gradient uses the input without saving it. If the input is an activation, it has been
  // disposed of before the backward pass.
  logSigmoid__op: throughKernel,

  // Its gradient assumes that each row of labels sums to 1, and is wrong with respect to the
  // labels.
  softmaxCrossEntropy__op: (_, [labels, logits]) =>
    tf.neg(tf.sum(tf.mul(tf.logSoftmax(tf.cast(logits, 'float32')), labels), -1)),
};

export function replaceCompositeOps(): void {
  const engine = tf.engine();
  const stock = engine.customGrad.bind(engine);
  engine.customGrad = (forward) => {
    const scope = engine.state.activeScope?.name;
    const isFused = scope === 'logSoftmax__op' && canFuse(FusedKernel.logSoftmax, Infinity);
    const compute = isFused ? fusedLogSoftmax : OPS[scope];
    return compute
      ? (...inputs) => compute(forward as Forward, inputs as never) as never
      : stock(forward);
  };

  const addTapeNode = (engine as unknown as Internals).addTapeNode.bind(engine);
  const runKernelFunc = (engine as unknown as Internals).runKernelFunc.bind(engine);
  Object.assign(engine, {
    // `divNoNan` is a plain division followed by `where`, whose gradient would divide 0 by 0.
    addTapeNode(kernelName, ...rest) {
      const isGuarded = kernelName === 'RealDiv' && isInside('divNoNan__op');
      addTapeNode(isGuarded ? 'DivNoNan' : kernelName, ...rest);
    },
    runKernelFunc(call) {
      // This also reaches a `customGrad` that was made before the corrections.
      if (call.forwardFunc) return runKernelFunc(withOwnResult(call));
      const isPaddedLine = typeof call.attrs?.pad === 'number' && isInside('conv1d__op');
      return runKernelFunc(isPaddedLine ? paddingOnlyWidth(call) : call);
    },
  } satisfies Internals);

  // The stock label smoothing counts the classes on axis 1, which for a sequence is the time axis.
  const { softmaxCrossEntropy } = tf.losses;
  tf.losses.softmaxCrossEntropy = (labels, logits, weights, smoothing = 0, reduction = undefined) =>
    tf.tidy(() => {
      const smoothed = smoothing > 0 ? smooth(labels, smoothing) : labels;
      return softmaxCrossEntropy(smoothed, logits, weights, 0, reduction);
    }) as never;
}

/** Whether the op that is running was called by the op that opens this scope. */
function isInside(scope: string): boolean {
  return tf.engine().state.scopeStack.at(-2)?.name === scope;
}

/**
 * `conv1d` convolves an image of one row. A number for padding would add rows too, so this pads
 * only the width.
 */
function paddingOnlyWidth(call: KernelCall): KernelCall {
  const pad = [0, 0, call.attrs?.pad, 0].map((each) => [each, each]);
  return { ...call, attrs: { ...call.attrs, pad } };
}

/**
 * Clones the result if it is one of the inputs. Otherwise that input would get the plain gradient
 * as well as the custom one.
 */
function withOwnResult(call: KernelCall): KernelCall {
  return {
    ...call,
    forwardFunc(...args) {
      const result = call.forwardFunc?.(...args) as tf.Tensor;
      return Object.values(call.inputs).includes(result) ? tf.clone(result) : result;
    },
  };
}

function smooth(labels: tf.Tensor | tf.TensorLike, smoothing: number): tf.Tensor {
  const shrunk = tf.mul(tf.cast(labels, 'float32'), 1 - smoothing);
  return tf.add(shrunk, smoothing / shrunk.shape[shrunk.rank - 1]);
}
