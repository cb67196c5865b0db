// Puts a lazy backend inside the native one, which stays the backend that TensorFlow.js knows. So
// `tf.node` works as ever, and so do the package's kernels, on the tensors of both.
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

/** The methods of a backend that concern one tensor, and so belong to whichever holds it. */
const BY_HOLDER = ['readSync', 'refCount', 'incRef', 'disposeData'] as const;

export class LazyNativeBackend extends LazyBackend {
  readonly #native: NativeBackend;

  constructor(native: NativeBackend) {
    const device = new NativeDevice(native, (line) => this.mode.warn(line));
    super(device, (line) => process.emitWarning(line), native);
    this.#native = native;
    // Programs have not been run on a GPU, so there they are for those who ask.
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
    // The package calls a tensor of bytes or of 64-bit integers int32.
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

  /** Whether ops are queued at present. Otherwise the package's kernels run them at once. */
  get #isQueueing(): boolean {
    const { isStep, isInLayer } = this.mode;
    return this.trace !== undefined || ((isStep || isInLayer) && this.isReusing);
  }

  #shareTensors(): void {
    const native = this.#native;
    const stock: NativeBackend = Object.getPrototypeOf(native);
    for (const method of BY_HOLDER) {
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
    // Every op that the package runs gets its inputs here.
    native.getInputTensorIds = (inputs) => {
      if (this.trace) throw new Untraceable('it has an op that must run at once');
      return inputs.map((input) =>
        this.storage.find(input.dataId)
          ? this.#handleOf(input.dataId)
          : stock.getInputTensorIds.call(native, [input])[0],
      );
    };
  }

  /** Has `tf.time` count the ops that its function queues, and none from before. */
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
      const atOnce = stock.get(kernelName)?.kernelFunc;
      const isLazy = kernelName in LOWERINGS || SHARING_KERNELS.includes(kernelName);
      const queue = isLazy ? lazyKernel(this, kernelName, atOnce as tf.KernelFunc) : undefined;
      const kernelFunc: tf.KernelFunc = (call) => {
        // What a layer has queued is a whole piece of work by now, and likely to come again.
        if (!this.#isQueueing) this.queue.launch(false);
        const isQueued = this.#isQueueing && Object.values(call.inputs).every(isPlain);
        return ((isQueued && queue) || atOnce || (queue as tf.KernelFunc))(call);
      };
      if (atOnce) tf.unregisterKernel(kernelName, backendName);
      tf.registerKernel({ kernelName, backendName, kernelFunc });
    }
  }
}

function isPlain(input: tf.TensorInfo | undefined): boolean {
  return !input || fitsDevice(input);
}
