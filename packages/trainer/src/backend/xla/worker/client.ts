// A PJRT client and its first device. The numbers passed to `call` are the fields of each
// function's struct in pjrt_c_api.h, with 0 for those that are unused or that receive a result.
import type { DeviceInfo, NumericType } from '../protocol.js';
import type { PjrtApi } from './pjrt-api.js';

/** The address of a buffer or an executable. */
export type Handle = bigint;

const ELEMENT_TYPES: Record<NumericType, number> = { bool: 1, int32: 4, float32: 11 };
const NAMED_VALUE_BYTES = 56;
const NAMED_VALUE_BOOL = 4;
const PROGRAM_BYTES = 48;
const EXECUTE_OPTIONS_BYTES = 128;
/** A `CompileOptionsProto` that asks for one replica and one partition. */
const COMPILE_OPTIONS = Uint8Array.of(0x1a, 4, 0x20, 1, 0x28, 1);

/** A copy to the host that has been started. */
export interface Download {
  /** Resolves when the copy has finished or failed. */
  ended(): Promise<void>;
  /** Blocks until the copy has ended, then returns the bytes or throws. Call it only once. */
  take(): ArrayBuffer;
}

export class Client {
  readonly info: DeviceInfo;
  readonly #api: PjrtApi;
  readonly #client: Handle;
  readonly #device: Handle;
  readonly #executeOptions: BigUint64Array;

  constructor(api: PjrtApi, options: Record<string, boolean>) {
    this.#api = api;
    api.call('Plugin_Initialize');
    const names = Object.keys(options).map((name) => Buffer.from(name));
    const values = Object.values(options).flatMap((value, index) => {
      const name = names[index];
      return [NAMED_VALUE_BYTES, 0, name, name.length, NAMED_VALUE_BOOL, Number(value), 1];
    });
    this.#client = api.pinning(names, () =>
      api.call('Client_Create', api.words(values), names.length, 0, 0, 0, 0, 0, 0, 0),
    )[6];
    const [, devices] = api.call('Client_AddressableDevices', this.#client, 0, 0);
    [this.#device] = api.wordsAt(devices, 1);
    this.#executeOptions = api.words([EXECUTE_OPTIONS_BYTES], EXECUTE_OPTIONS_BYTES / 8);
    this.info = { platform: this.#platform(), kind: this.#kind() };
  }

  get canSerialize(): boolean {
    return this.#api.has('Executable_Serialize');
  }

  compile(text: string): Handle {
    const api = this.#api;
    // The parser reads on past the stated length, until it finds a NUL.
    const [code, format] = [text, 'mlir'].map((each) => Buffer.from(`${each}\0`));
    const program = api.words(
      [PROGRAM_BYTES, 0, code, code.length - 1, format, format.length - 1],
      8,
    );
    return api.pinning([code, format], () =>
      api.call('Client_Compile', this.#client, program, COMPILE_OPTIONS, COMPILE_OPTIONS.length, 0),
    )[4];
  }

  serialize(executable: Handle): Buffer {
    const api = this.#api;
    const [, inner] = api.call('LoadedExecutable_GetExecutable', executable, 0);
    try {
      const [, address, length, owner, deleter] = api.call(
        'Executable_Serialize',
        inner,
        0,
        0,
        0,
        0,
      );
      const bytes = api.bytesAt(address, length);
      api.callDeleter(deleter, owner);
      return bytes;
    } finally {
      // It shares the program, which would otherwise stay on the card after `unload`.
      api.call('Executable_Destroy', inner);
    }
  }

  deserialize(bytes: Uint8Array): Handle {
    return this.#api.call(
      'Executable_DeserializeAndLoad',
      this.#client,
      bytes,
      bytes.length,
      0,
      0,
      0,
    )[3];
  }

  unload(executable: Handle): void {
    if (this.#api.has('LoadedExecutable_Destroy'))
      this.#api.call('LoadedExecutable_Destroy', executable);
  }

  /** The plugin has copied the values by the time that this returns. */
  upload(values: ArrayBufferView, shape: number[], dtype: NumericType): Handle {
    const api = this.#api;
    const array = [values, ELEMENT_TYPES[dtype], api.words(shape, 1), shape.length];
    const fields = api.call(
      'Client_BufferFromHostBuffer',
      this.#client,
      ...array,
      0,
      0,
      0,
      this.#device,
      0,
      0,
      0,
      0,
    );
    const [event, buffer] = [fields[11], fields[12]];
    api.call('Event_Destroy', event);
    return buffer;
  }

  /** Returns once the program's kernels are launched, which may be long before they have run. */
  execute(executable: Handle, inputs: Handle[], outputCount: number): BigUint64Array {
    const api = this.#api;
    const [inputList, outputList] = [api.words(inputs, 1), api.words([], outputCount)];
    // PJRT takes a list of lists, one for each device.
    const lists = api.words([inputList, outputList]);
    api.pinning([inputList], () =>
      api.call(
        'LoadedExecutable_Execute',
        executable,
        this.#executeOptions,
        lists,
        1,
        inputs.length,
        lists.subarray(1),
        0,
        0,
      ),
    );
    return outputList;
  }

  download(buffer: Handle, byteLength: number): Download {
    const api = this.#api;
    const bytes = new Uint8Array(byteLength);
    const event = api.call('Buffer_ToHostBuffer', buffer, 0, bytes, byteLength, 0)[4];
    return {
      ended: () => api.callAsync('Event_Await', event).catch(() => {}),
      take() {
        try {
          api.call('Event_Await', event);
          return bytes.buffer;
        } finally {
          api.call('Event_Destroy', event);
        }
      },
    };
  }

  free(buffer: Handle): void {
    this.#api.call('Buffer_Destroy', buffer);
  }

  #platform(): string {
    if (!this.#api.has('Client_PlatformName')) return 'unknown';
    return this.#textOf(this.#api.call('Client_PlatformName', this.#client, 0, 0));
  }

  #kind(): string {
    if (!this.#api.has('DeviceDescription_Kind')) return 'unknown';
    const [, description] = this.#api.call('Device_GetDescription', this.#device, 0);
    return this.#textOf(this.#api.call('DeviceDescription_Kind', description, 0, 0));
  }

  #textOf([, address, length]: BigUint64Array): string {
    return this.#api.bytesAt(address, length).toString();
  }
}
