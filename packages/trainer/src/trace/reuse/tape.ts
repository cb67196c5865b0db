// The backward pass over the tape of TensorFlow.js. The stock one cannot serve: it demands a
// gradient for every input of a node, and a recorded model may have weights that get none.
import * as tf from '@tensorflow/tfjs';
import type { Results } from './recording.js';

type StockNode = NonNullable<ReturnType<typeof tf.engine>['state']['activeTape']>[number];

/** An op on the tape. */
export interface TapeNode extends StockNode {
  /** A recorded layer has this in place of `gradient`. It gives the gradient of each wanted input. */
  pullBack?(outputGradients: Results, wanted: boolean[]): Results;
}

/** Runs `forward` with the tape on, and then `backward`, and frees what the tape has saved. */
export function withTape<Outputs extends tf.TensorContainer, Result>(
  forward: () => Outputs,
  backward: (tape: TapeNode[], outputs: Outputs) => Result,
): Result {
  const { state } = tf.engine();
  const tape: TapeNode[] = [];
  state.activeTape = tape;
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
    for (const { saved = [] } of tape) for (const tensor of saved) tensor.dispose();
    Object.assign(state, { activeTape: null });
  }
}

/** The gradient for each of `xs`, given one for some of `ys`. Call it inside `tf.tidy`. */
export function backpropagate(
  tape: readonly TapeNode[],
  xs: readonly tf.Tensor[],
  ys: readonly tf.Tensor[],
  dys: Results,
): Results {
  const fromXs = new Set(xs.map(({ id }) => id));
  for (const { inputs, outputs } of tape) {
    if (Object.values(inputs).some((input) => fromXs.has(input?.id)))
      for (const { id } of outputs) fromXs.add(id);
  }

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
    if (!outputGradients.some(Boolean) || !wanted.includes(true)) continue;
    const inputGradients = node.pullBack
      ? node.pullBack(outputGradients, wanted)
      : pullBack(node, outputGradients, wanted);
    for (const [index, input] of inputs.entries())
      if (wanted[index]) accumulate(input, inputGradients[index]);
  }
  return xs.map(({ id }) => gradients.get(id));
}

function pullBack(
  { kernelName, inputs, gradient }: TapeNode,
  dys: Results,
  wanted: boolean[],
): Results {
  if (!gradient) throw new Error(`Cannot compute gradient: ${kernelName} has no gradient function`);
  const byInput = gradient(dys as tf.Tensor[]);
  return Object.entries(inputs).map(([name, input], index) => {
    if (!wanted[index]) return undefined;
    const fault = `Cannot compute the gradient of ${kernelName} for its input ${name}`;
    if (!(name in byInput)) throw new Error(`${fault}: there is none`);
    const dx = tf.tidy(() => byInput[name]());
    if (dx.dtype !== 'float32' || !tf.util.arraysEqual(dx.shape, input.shape)) {
      throw new Error(`${fault}: expected float32 [${input.shape}], got ${dx.dtype} [${dx.shape}]`);
    }
    return dx;
  });
}
