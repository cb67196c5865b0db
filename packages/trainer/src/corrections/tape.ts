// Replaces the stock backward pass. The stock one demands a gradient for comparisons and indices,
// fails on an optional input that was left out, and loses terms of second derivatives.
import { SidelogError } from '@pkg/shared/errors';
import * as tf from '@tensorflow/tfjs';

type StockNode = NonNullable<ReturnType<typeof tf.engine>['state']['activeTape']>[number];
/** A gradient that does not exist is `undefined`. */
type Gradients = (tf.Tensor | undefined)[];

/** An op on the tape. */
export interface TapeNode extends StockNode {
  /** A recorded layer has this in place of `gradient`. It gives each wanted input's gradient. */
  pullBack?(outputGradients: Gradients, wanted: boolean[]): Gradients;
}

/** Makes `tf.grad`, `minimize` and all the rest use the functions of this file. */
export function replaceTape(): void {
  const engine = tf.engine();
  engine.gradients = (f, xs, dy, allowNoGradients = false) => {
    const result = withTape(f, (tape, y) => ({
      value: y,
      grads: tf.tidy(() => gradientsOf(tape, xs, y, dy) as tf.Tensor[]),
    }));
    return allowNoGradients ? result : assertConnected(result);
  };

  // What an op saves for its gradient keeps the id of the original, so that a second derivative
  // sees them as one tensor. An input that was left out, such as a bias, stays left out.
  const clone = (x: tf.Tensor): tf.Tensor => Object.assign(tf.clone(x), { id: x.id });
  const saveTensorsForBackwardMode = (tensors: Gradients): Gradients =>
    tensors.map((tensor) => tensor && tf.keep(clone(tensor)));
  Object.assign(engine, { clone, saveTensorsForBackwardMode });
}

/**
 * Runs `forward` while the tape records, and then `backward`. Inside another gradient, it records
 * on that gradient's tape.
 */
export function withTape<Outputs extends tf.TensorContainer, Result>(
  forward: () => Outputs,
  backward: (tape: TapeNode[], outputs: Outputs) => Result,
): Result {
  const { state } = tf.engine();
  const isOutermost = state.gradientDepth === 0;
  if (isOutermost) state.activeTape = [];
  const tape: TapeNode[] = state.activeTape;
  try {
    let outputs: Outputs;
    state.gradientDepth++;
    try {
      outputs = tf.tidy('forward', forward);
    } finally {
      state.gradientDepth--;
    }
    return backward(tape, outputs);
  } finally {
    if (isOutermost) {
      for (const { saved = [] } of tape) for (const tensor of saved) tensor?.dispose();
      Object.assign(state, { activeTape: null });
    }
  }
}

/** The gradients of one result, or of its sum if `dy` is left out. Call it inside `tf.tidy`. */
export function gradientsOf(
  tape: readonly TapeNode[],
  xs: readonly tf.Tensor[],
  y: tf.Tensor,
  dy: tf.Tensor | undefined,
): Gradients {
  assertTensor(y);
  if (dy && dy.dtype !== 'float32') throw wrongCall(`dy must be float32, got ${dy.dtype}`);
  return backpropagate(tape, xs, [y], [dy ?? tf.fill(y.shape, 1)]);
}

export function assertTensor(y: unknown): void {
  if (!(y instanceof tf.Tensor)) throw wrongCall('the function must return a tensor');
}

export function assertConnected<Result extends { grads: Gradients }>(result: Result): Result {
  if (result.grads.some(Boolean)) return result;
  throw wrongCall('no op inside the function leads from its inputs to its result');
}

/** The gradient of each of `xs`, given the gradients of some `ys`. Call it inside `tf.tidy`. */
export function backpropagate(
  tape: readonly TapeNode[],
  xs: readonly tf.Tensor[],
  ys: readonly tf.Tensor[],
  dys: Gradients,
): Gradients {
  const fromXs = dependents(tape, xs);
  const gradients = new Map<number, tf.Tensor>();
  const accumulate = ({ id }: tf.Tensor, gradient: tf.Tensor | undefined): void => {
    const before = gradients.get(id);
    if (gradient) gradients.set(id, before ? tf.add(before, gradient) : gradient);
  };
  for (const [index, y] of ys.entries()) accumulate(y, dys[index]);

  for (const node of tape.toReversed()) {
    const outputGradients = node.outputs.map(({ id }) => gradients.get(id));
    const inputs = Object.values(node.inputs);
    const wanted = inputs.map((input) => fromXs.has(input?.id));
    const isOnPath = node.outputs.some(({ id }) => gradients.has(id) && fromXs.has(id));
    if (!isOnPath || !wanted.includes(true)) continue;
    const inputGradients = node.pullBack
      ? node.pullBack(outputGradients, wanted)
      : pullBack(node, outputGradients, wanted);
    for (const [index, input] of inputs.entries())
      if (wanted[index]) accumulate(input, inputGradients[index]);
  }
  const found = xs.map(({ id }) => gradients.get(id));
  if (found.every(Boolean)) return found;
  // An input that reaches the result only through a comparison or an index gets a gradient of
  // zeros. One that does not reach the result at all gets no gradient.
  const withZeroSlope = upstreamOfDiscrete(tape, ys);
  return xs.map(
    (x, index) =>
      found[index] ?? (withZeroSlope.has(x.id) ? tf.zerosLike(tf.cast(x, 'float32')) : undefined),
  );
}

/** The ids of the tensors that `ys` depend on by way of an integer or a boolean. */
function upstreamOfDiscrete(tape: readonly TapeNode[], ys: readonly tf.Tensor[]): Set<number> {
  const needed = new Set(ys.map(({ id }) => id));
  const ids = new Set<number>();
  for (const { inputs, outputs } of tape.toReversed()) {
    const used = outputs.filter(({ id }) => needed.has(id));
    if (used.length === 0) continue;
    const isUpstream = used.some((output) => isDiscrete(output) || ids.has(output.id));
    for (const { id } of Object.values(inputs).filter(Boolean)) {
      needed.add(id);
      if (isUpstream) ids.add(id);
    }
  }
  return ids;
}

/** The ids of the tensors that change smoothly with `xs`. A comparison or an index does not. */
function dependents(tape: readonly TapeNode[], xs: readonly tf.Tensor[]): Set<number> {
  const ids = new Set(xs.map(({ id }) => id));
  for (const { inputs, outputs } of tape) {
    const source = Object.values(inputs).find((input) => ids.has(input?.id));
    if (!source) continue;
    // An integer output counts only if its input has the same type, which happens when the caller
    // differentiates with respect to integers.
    for (const output of outputs)
      if (!isDiscrete(output) || output.dtype === source.dtype) ids.add(output.id);
  }
  return ids;
}

function isDiscrete({ dtype }: tf.Tensor): boolean {
  return dtype !== 'float32' && dtype !== 'complex64';
}

function pullBack(
  { kernelName, inputs, gradient }: TapeNode,
  dys: Gradients,
  wanted: boolean[],
): Gradients {
  const byInput = gradient?.(dys as tf.Tensor[]) ?? {};
  return Object.entries(inputs).map(([name, input], index) => {
    if (!wanted[index]) return undefined;
    if (!(name in byInput)) {
      throw new SidelogError(
        'ERR_NO_GRADIENT',
        `The op ${kernelName} has no gradient for its input ${name}. Apply it to the data before ` +
          'any trainable weight does, or give it a gradient with tf.customGrad',
      );
    }
    const dx = tf.tidy(() => byInput[name]());
    if (dx.dtype !== 'float32' || !tf.util.arraysEqual(dx.shape, input.shape)) {
      throw wrongCall(
        `that of ${kernelName} for its input ${name} must be float32 [${input.shape}], got ${dx.dtype} [${dx.shape}]`,
      );
    }
    return dx;
  });
}

function wrongCall(fault: string): SidelogError {
  return new SidelogError('ERR_INVALID_ARGUMENT', `Cannot compute a gradient: ${fault}`);
}
