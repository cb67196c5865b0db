// Puts a lazy backend inside the native one, which stays registered with TensorFlow.js. So
// `tf.node` and the native package's kernels keep working, on the tensors of both backends.
import * as tf from '@tensorflow/tfjs';
import { specOf } from '../../backend/graph.js';
import { AttrType, type NativeBackend } from '../../backend/native/binding.js';
import { bufferOf, handleOf, NativeDevice } from '../../backend/native/device.js';
import { LOWERINGS } from '../../backend/native/lowerings/table.js';
import { Untraceable } from '../trace.js';
import type { Value } from '../value.js';
import { lazyKernel, SHARING_KERNELS } from './kernels.js';
import { hostElements } from './launcher.js';
import { LazyBackend } from './lazy-backend.js';
import { fitsDevice } from './op-table.js';

type DataId = object;

/** The methods that concern one tensor. A call goes to whichever backend holds that tensor. */
const PER_TENSOR_METHODS = ['readSync', 'refCount', 'incRef', 'disposeData'] as const;

export class LazyNativeBackend extends LazyBackend {
  readonly #native: NativeBackend;

  constructor(native: NativeBackend) {
    const device = new NativeDevice(native, (line) => this.mode.warn(line));
    super(device, (line) => process.emitWarning(line), native);
    this.#native = native;
    // Reuse is untested on native TensorFlow's GPU, so there it is off unless the user asks.
    this.mode = { ...this.mode, reuse: !native.isUsingGpuDevice };
    this.#shareTensors();
    this.#wrapKernels();
    this.#timeQueuedOps();
  }

  /** Takes a tensor over from the native backend, without copying one that TensorFlow holds. */
  override bringOver(dataId: DataId): void {
    if (this.trace) throw new Untraceable('it uses a tensor from outside');
    const { tensorMap, binding } = this.#native;
    const { id, values, shape, dtype: storedType, refCount } = tensorMap.get(dataId);
    const { dtype } = tf.engine().state.tensorInfo.get(dataId) as { dtype: tf.DataType };
    const value = (
      values ? this.write(values, shape, dtype) : this.create(specOf(shape, dtype))
    ) as Value;
    if (!values) value.buffer = bufferOf(id);
    // The native package reports a uint8 or int64 tensor as int32, so it may need a cast.
    const wantedType = this.#native.getDTypeInteger(dtype);
    if (storedType !== wantedType) {
      const attrs = [{ name: 'DstT', type: AttrType.type, value: wantedType }];
      value.buffer = bufferOf(binding.executeOp('Cast', attrs, [id], 1)[0].id);
      binding.deleteTensor(id);
    }
    value.refs = refCount;
    tensorMap.delete(dataId);
    this.storage.adopt(dataId, value);
  }

  /** Whether ops are queued at present. Otherwise the native package runs them eagerly. */
  get #isQueueing(): boolean {
    const { isStep, isInLayer } = this.mode;
    return this.trace !== undefined || ((isStep || isInLayer) && this.isReusing);
  }

  #shareTensors(): void {
    const native = this.#native;
    const stock: NativeBackend = Object.getPrototypeOf(native);
    for (const method of PER_TENSOR_METHODS) {
      native[method] = (dataId: DataId, force?: boolean) =>
        (this.storage.find(dataId)
          ? this[method](dataId, force)
          : Reflect.apply(stock[method], native, [dataId, force])) as never;
    }
    native.numDataIds = () => this.numDataIds() + stock.numDataIds.call(native);
    native.write = (values, shape, dtype) =>
      fitsDevice({ dtype })
        ? this.write(values, shape, dtype)
        : stock.write.call(native, values, shape, dtype);
    // Every op that the native package runs gets its inputs here.
    native.getInputTensorIds = (inputs) => {
      if (this.trace) throw new Untraceable('it has an op that must run at once');
      return inputs.map((input) =>
        this.storage.find(input.dataId)
          ? this.#handleOf(input.dataId)
          : stock.getInputTensorIds.call(native, [input])[0],
      );
    };
  }

  /** Makes `tf.time` count the ops that its function queues, and none from before. */
  #timeQueuedOps(): void {
    const time = this.#native.time.bind(this.#native);
    this.#native.time = (work) => {
      this.queue.launch(false);
      return time(() => {
        work();
        this.queue.launch(false);
      });
    };
  }

  #handleOf(dataId: DataId): number {
    const value = this.computed(dataId);
    value.buffer ||= this.device.upload(hostElements(value) as tf.TypedArray, value.spec);
    return handleOf(value.buffer);
  }

  #wrapKernels(): void {
    const backendName = 'tensorflow';
    const stock = new Map(tf.getKernelsForBackend(backendName).map((it) => [it.kernelName, it]));
    for (const kernelName of new Set([...stock.keys(), ...Object.keys(LOWERINGS)])) {
      const eagerKernel = stock.get(kernelName)?.kernelFunc;
      const isLazy = kernelName in LOWERINGS || SHARING_KERNELS.includes(kernelName);
      const queue = isLazy ? lazyKernel(this, kernelName, eagerKernel as tf.KernelFunc) : undefined;
      const kernelFunc: tf.KernelFunc = (call) => {
        // An eager op ends a layer's run of queued ops. They are launched now, as a unit that is
        // likely to come again.
        if (!this.#isQueueing) this.queue.launch(false);
        const isQueued = this.#isQueueing && Object.values(call.inputs).every(isPlain);
        return ((isQueued && queue) || eagerKernel || (queue as tf.KernelFunc))(call);
      };
      if (eagerKernel) tf.unregisterKernel(kernelName, backendName);
      tf.registerKernel({ kernelName, backendName, kernelFunc });
    }
  }
}

function isPlain(input: tf.TensorInfo | undefined): boolean {
  return !input || fitsDevice(input);
}
