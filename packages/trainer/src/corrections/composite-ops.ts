// Ops that are made of others or use `customGrad`, where no registered gradient can replace theirs.
import * as tf from '@tensorflow/tfjs';
import { canFuse, FusedKernel } from './fused-kernels.js';
import { runKernel } from './shapes.js';

type Forward = (...args: unknown[]) => { value: tf.Tensor };

/** A call of a kernel, or of a `customGrad`, which brings its own function. */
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

/** Runs the op's kernel on the tape, so that the kernel's registered gradient applies. */
const throughKernel = (forward: Forward, inputs: tf.Tensor[]): tf.Tensor =>
  forward(...inputs, () => {}).value;

const fusedLogSoftmax = (_: Forward, [logits]: tf.Tensor[]): tf.Tensor =>
  runKernel(FusedKernel.logSoftmax, { logits: tf.cast(logits, 'float32') });

/** What to compute instead, by the name of the scope that the op opens. */
const OPS: Record<string, (forward: Forward, inputs: tf.Tensor[]) => tf.Tensor> = {
  // These three know nothing of broadcasting, dilation, channels first or single images.
  fusedMatMul__op: throughKernel,
  fusedConv2d__op: throughKernel,
  fusedDepthwiseConv2d__op: throughKernel,

  // Its gradient uses the input without saving it, and an activation has been disposed of by then.
  logSigmoid__op: throughKernel,

  // Its gradient takes each row of labels to add up to 1, and is wrong for the labels themselves.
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

  // The stock smoothing takes axis 1 for the classes, which for a sequence is its length.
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

/** `conv1d` convolves an image of one row. A number for padding would add rows too. */
function paddingOnlyWidth(call: KernelCall): KernelCall {
  const pad = [0, 0, call.attrs?.pad, 0].map((each) => [each, each]);
  return { ...call, attrs: { ...call.attrs, pad } };
}

/** A result that is one of the inputs would get its plain gradient as well as the custom one. */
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
