// Reuses the backward pass. It depends only on the ops of the forward pass and how they connect, so
// the gradients of a forward pass that has been seen before are replayed from a recording.
import * as tf from '@tensorflow/tfjs';
import { DeviceKernel } from '../../backend/device.js';
import { isBuiltIn } from '../../corrections/built-in.js';
import {
  assertConnected,
  assertTensor,
  gradientsOf,
  type TapeNode,
  withTape,
} from '../../corrections/tape.js';
import { type LazyBackend, lazyBackend } from '../lazy/lazy-backend.js';
import { type Recording, type Results, replay, specsKey, tryToRecord } from './recording.js';
import { Recordings } from './variants.js';

const recordings = new Recordings<Recording>();

/** Whether a kernel's gradient, if it has one, is known to depend only on its arguments. */
export function hasBuiltInGradient(kernel: string): boolean {
  const config = tf.getGradient(kernel);
  return config === undefined || isBuiltIn(config.gradFunc);
}

/** Patches the engine's `gradients`, to handle every outermost gradient on a lazy backend. */
export function interceptGradients(): void {
  const engine = tf.engine();
  const stock = engine.gradients.bind(engine);
  engine.gradients = (f, xs, dy, allowNoGradients = false) => {
    const backend = lazyBackend();
    if (!backend || engine.state.gradientDepth > 0) {
      return stock(f, xs, dy, allowNoGradients);
    }
    // In `model.fit` and other loops outside a runner, this is where a step begins.
    if (!backend.mode.isStep) backend.queue.launch(false);
    const result = backend.withMode({ isStep: true }, () => gradients(backend, f, xs, dy));
    return (allowNoGradients ? result : assertConnected(result)) as never;
  };
}

function gradients(
  backend: LazyBackend,
  f: () => tf.Tensor,
  xs: tf.Tensor[],
  dy: tf.Tensor | undefined,
): { value: tf.Tensor; grads: Results } {
  const { mixed } = backend.mode;
  const opLog: number[] = [];
  const forward = (): tf.Tensor => {
    backend.opLog = opLog;
    try {
      return f();
    } finally {
      backend.opLog = undefined;
    }
  };

  return withTape(forward, (tape, y) => {
    assertTensor(y);
    const backward = ([seed]: tf.Tensor[]): Results =>
      tf.tidy(() => {
        const grads = gradientsOf(tape, xs, y, seed);
        return (mixed ? grads.map(widen) : grads) as tf.Tensor[];
      });

    const args = dy ? [dy] : [];
    const topology = backend.isReusing ? topologyOf(tape, xs, y) : undefined;
    if (topology !== undefined) {
      const operands = { args, state: tape.flatMap(({ saved = [] }) => saved.filter(Boolean)) };
      const key = `${mixed} ${specsKey([y, ...args])} ${opLog} ${topology}`;
      const recording = recordings.get(key, () => tryToRecord(backend, operands, backward));
      if (recording) return { value: y, grads: replay(backend, recording, operands) };
    }
    return { value: y, grads: tf.tidy(() => backward(args) as tf.Tensor[]) };
  });
}

/** Widens a gradient to float32, so that all of the optimizer's arithmetic is in float32. */
function widen(x: tf.Tensor | undefined): tf.Tensor | undefined {
  return x && (tf.engine().runKernel(DeviceKernel.widen, { x }) as tf.Tensor);
}

/** A cache key for how the tape's ops connect, or `undefined` if one has a user's gradient. */
function topologyOf(tape: TapeNode[], xs: tf.Tensor[], y: tf.Tensor): string | undefined {
  const numbers = new Map<number, number>();
  const topology: (number | string)[] = [];
  const add = (tensor: tf.Tensor | undefined): void => {
    const id = tensor?.id ?? -1;
    let number = numbers.get(id);
    if (number === undefined) {
      number = numbers.size;
      numbers.set(id, number);
    }
    topology.push(number);
  };
  for (const node of tape) {
    if (!isRepeatable(node)) return undefined;
    topology.push(node.kernelName);
    for (const name in node.inputs) add(node.inputs[name]);
    node.outputs.forEach(add);
  }
  topology.push('');
  xs.forEach(add);
  add(y);
  return topology.join();
}

function isRepeatable({ kernelName, gradient, pullBack }: TapeNode): boolean {
  if (pullBack || !gradient) return true;
  if (tf.getGradient(kernelName)) return hasBuiltInGradient(kernelName);
  // A custom gradient is named after its scope. This is the one built-in op that has one.
  return kernelName === 'logSoftmax__op';
}
