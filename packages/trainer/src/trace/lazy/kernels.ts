// The kernels of a lazy backend. Nearly all of them only record the call.
import * as tf from '@tensorflow/tfjs';
import { DeviceKernel } from '../../backend/device.js';
import { MAX_LITERAL_EXPONENT, type Op, specOf } from '../../backend/graph.js';
import { hostKernel } from '../../corrections/kernels/host-kernel.js';
import type { Value } from '../value.js';
import { type LazyBackend, SMALL } from './lazy-backend.js';
import { fitsDevice } from './op-table.js';

type Inputs = Record<string, tf.TensorInfo>;
type Result = tf.TensorInfo | tf.TensorInfo[];
/** A special case of a kernel. It returns `undefined` to leave a call to {@link callKernel}. */
type Shortcut = (backend: LazyBackend, inputs: Inputs, attrs: never) => Result | undefined;

/** These kernels return a list even when it has one tensor. */
const LIST_KERNELS = ['SplitV', 'Unpack'];

/** These kernels need no work from a device: they share their input, or are one repeated number. */
const SHARING: Record<string, Shortcut> = {
  Identity: (backend, { x }) => share(backend, x),

  Fill: (backend, _, { shape, value, dtype }: tf.FillAttrs) =>
    fill(backend, { shape, dtype: dtype ?? tf.util.inferDtype(value) }, Number(value)),
  ZerosLike: (backend, { x }) => fill(backend, x, 0),
  OnesLike: (backend, { x }) => fill(backend, x, 1),
};

export const SHARING_KERNELS: string[] = Object.keys(SHARING);

/**
 * These kernels pass an attribute as an input, so that a new value needs no compile. They are for
 * an asynchronous device, which has the `DeviceKernel`s that they call.
 */
const ATTRS_AS_INPUTS: Record<string, Shortcut> = {
  // `fit` and `predict` cut each batch out of one tensor, and that must not compile for each batch.
  Slice(backend, { x }, attrs: tf.SliceAttrs) {
    const isOnDeviceOutsideStep = !backend.mode.isStep && !backend.storage.get(x.dataId).host;
    if (!isOnDeviceOutsideStep || x.shape.length === 0) return undefined;
    const [begin, size] = tf.slice_util.parseSliceParams(x, attrs.begin, attrs.size);
    tf.slice_util.assertParamsValid(x, begin, size);
    return tf.tidy(() => {
      const inputs = { x, begin: tf.tensor1d(begin, 'int32') };
      return callKernel(backend, DeviceKernel.dynamicSlice, inputs, { size }) as never;
    });
  },

  Multinomial: (backend, { logits }, { seed, ...attrs }: tf.MultinomialAttrs) =>
    tf.tidy(() => {
      const inputs = { logits, seed: tf.scalar(toSeed(seed), 'int32') };
      return callKernel(backend, DeviceKernel.multinomial, inputs, attrs) as never;
    }),
};

/** Registers every kernel of TensorFlow.js, and the device's own, for a lazy backend. */
export function registerKernels(backendName: string, backend: LazyBackend): void {
  const stock = tf.getKernelsForBackend('cpu').map(({ kernelName }) => kernelName);
  for (const kernelName of [...stock, 'BroadcastTo', ...Object.values(DeviceKernel)]) {
    const shortcut = ATTRS_AS_INPUTS[kernelName];
    const general = lazyKernel(backend, kernelName, onHost(backend, kernelName));
    const kernelFunc: tf.KernelFunc = (call) =>
      shortcut?.(backend, call.inputs as Inputs, call.attrs as never) ?? general(call);
    tf.registerKernel({ kernelName, backendName, kernelFunc });
  }
}

/**
 * A kernel that records the call, or leaves it to `eagerKernel` if the device cannot or need not
 * run it.
 */
export function lazyKernel(
  backend: LazyBackend,
  kernel: string,
  eagerKernel: tf.KernelFunc,
): tf.KernelFunc {
  const shortcut = SHARING[kernel];
  return (call) => {
    const { inputs, attrs = {} } = call;
    return (
      shortcut?.(backend, inputs as Inputs, attrs as never) ??
      callKernel(backend, kernel, inputs as Inputs, attrs) ??
      eagerKernel({ ...call, attrs })
    );
  };
}

/** The int32 seed for a draw of `Math.random`, or for a whole number that a user chose. */
export function toSeed(number: number): number {
  return number ^ ((number % 1) * 2 ** 32);
}

export function infoOf(value: Value): tf.TensorInfo {
  return { dataId: value, shape: value.spec.shape, dtype: value.spec.dtype };
}

/** A tensor's value, in the tensor's shape. */
export function toValue(backend: LazyBackend, { dataId, shape }: tf.TensorInfo): Value {
  const value = backend.storage.get(dataId);
  // Other backends let tensors of several shapes share one `dataId`.
  if (value === dataId || tf.util.arraysEqual(value.spec.shape, shape)) return value;
  const { op } = backend.ops.find('Reshape', ['x'], [value.spec], { shape });
  if (!op) return value;
  const [view] = backend.call(op, [value]);
  backend.disposeData(view);
  return view;
}

/** Another reference to the same data. */
export function share(
  backend: LazyBackend,
  { dataId, shape, dtype }: tf.TensorInfo,
): tf.TensorInfo {
  backend.storage.get(dataId).refs++;
  return { dataId, shape, dtype };
}

/** Records a kernel call. Returns `undefined` if the call should run eagerly instead. */
function callKernel(
  backend: LazyBackend,
  kernel: string,
  inputs: Inputs,
  attrs: tf.NamedAttrMap,
): Result | undefined {
  const { isStep } = backend.mode;
  if (!isStep) backend.queue.launchIfLong();
  const names: string[] = [];
  const values: Value[] = [];
  for (const name in inputs) {
    if (!inputs[name]) continue;
    names.push(name);
    values.push(toValue(backend, inputs[name]));
  }
  const specs = values.map(({ spec }) => spec);
  const { id, op, traits } = backend.ops.find(kernel, names, specs, attrs);
  backend.opLog?.push(id);

  if (traits?.isIdentity && !LIST_KERNELS.includes(kernel)) return share(backend, inputs[names[0]]);
  if (!op || (!isStep && traits.agreesWithHost && isQuickOnHost(op, values))) return undefined;
  if (backend.device.isSynchronous && !backend.trace && givesIndices(op, values)) return undefined;
  if (kernel === 'Pow') values[1].isLiteral ||= isSmallExponent(values[1]);
  const outputs = op.outputs.every(({ size }) => size === 0)
    ? op.outputs.map((spec) => backend.filled(spec, 0))
    : backend.call(op, values);
  return op.outputs.length > 1 || LIST_KERNELS.includes(kernel)
    ? outputs.map(infoOf)
    : infoOf(outputs[0]);
}

/** A little arithmetic on numbers from JavaScript is not worth compiling a program for. */
function isQuickOnHost({ outputs }: Op, inputs: Value[]): boolean {
  return (
    outputs.every(({ size }) => size <= SMALL) &&
    inputs.every(
      ({ node, buffer, isState, spec }) => !(node || buffer || isState || spec.size > SMALL),
    )
  );
}

/**
 * Whether an op makes integers from integers that are known already. They may be indices, which are
 * read to check their range. Computing them eagerly keeps that read from splitting the step's
 * program in two.
 */
function givesIndices({ outputs }: Op, inputs: Value[]): boolean {
  return (
    outputs.every(({ dtype }) => dtype === 'int32') &&
    inputs.every(({ node, spec }) => !node && spec.dtype === 'int32')
  );
}

function isSmallExponent({ host, isState }: Value): boolean {
  const [exponent] = host?.length === 1 && !isState ? (host as tf.TypedArray) : [0];
  return Number.isInteger(exponent) && exponent > 1 && exponent <= MAX_LITERAL_EXPONENT;
}

function fill(
  backend: LazyBackend,
  { shape, dtype }: Pick<tf.TensorInfo, 'shape' | 'dtype'>,
  number: number,
): Result | undefined {
  if (!fitsDevice({ dtype })) return undefined;
  const [element] = tf.util.toTypedArray([number], dtype);
  return infoOf(backend.filled(specOf(shape, dtype), element));
}

function onHost(backend: LazyBackend, kernel: string): tf.KernelFunc {
  let hasWarned = false;
  return (call) => {
    const results = hostKernel(kernel)(call);
    const { mode, trace } = backend;
    if (mode.isStep && !trace && !hasWarned && Object.values(call.inputs).some(Boolean)) {
      hasWarned = true;
      mode.warn(
        `${kernel} runs in JavaScript on the host, so each step that uses it waits for the device.`,
      );
    }
    return results;
  };
}
